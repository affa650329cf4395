import pytest
from support.command import scrimp
from support.judge import judge_server


@pytest.fixture(scope="session")
def server(tmp_path_factory, toy_model):
    with judge_server(tmp_path_factory.mktemp("home"), SCRIMP_JUDGE_MODEL=toy_model) as running:
        assert running.settled()["startup_error"] is None
        yield running


@pytest.fixture
def home(tmp_path, toy_model):
    """A home whose judge starts on demand."""
    (tmp_path / "config.toml").write_text(f"[judge]\nport = 0\nmodel = '{toy_model}'\n")
    yield tmp_path
    scrimp("judge", "stop", "--home", tmp_path)
