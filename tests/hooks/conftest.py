import pytest
from support.hooks import daemon


@pytest.fixture(scope="session")
def served_home(tmp_path_factory):
    """Its path is longer than a socket's may be."""
    home = tmp_path_factory.mktemp("hooks") / ("a long name " * 10).strip()
    with daemon(home):
        yield home


@pytest.fixture
def home(served_home):
    yield served_home
    for name in ("config.toml", "paused"):
        (served_home / name).unlink(missing_ok=True)
