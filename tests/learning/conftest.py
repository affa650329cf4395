import pytest
from learning.workload import Home
from support.judge import write_toy_model
from support.provider import Provider
from support.talk import Door


@pytest.fixture(autouse=True)
def no_hosted_judge(monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def open_door(home, provider):
    doors = []

    def opened(**settings):
        doors.append(Door(home.path, provider, **settings))
        return doors[-1]

    yield opened
    for door in doors:
        door.close()


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    return str(write_toy_model(tmp_path_factory.mktemp("toy")))
