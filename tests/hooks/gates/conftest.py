import pytest
from support.gates import Agent
from support.hooks import daemon


@pytest.fixture(scope="session")
def gated_home(tmp_path_factory):
    with daemon(home := tmp_path_factory.mktemp("gates")):
        yield home


@pytest.fixture
def agent(gated_home, tmp_path):
    (tmp_path / ".git").mkdir()
    yield Agent(gated_home, tmp_path)
    for name in ("config.toml", "paused"):
        (gated_home / name).unlink(missing_ok=True)
