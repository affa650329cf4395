import pytest
from learning.workload import Home
from support.direct import Direct


@pytest.fixture(autouse=True)
def no_hosted_judge(monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def engine_for(stack, provider, home):
    return lambda **settings: stack.enter_context(Direct(home.path, provider, **settings))
