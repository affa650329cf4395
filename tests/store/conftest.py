from contextlib import closing

import pytest
from support.postgres import postgres, postgres_server  # noqa: F401

from scrimp.store import open_store


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(url, tmp_path):
    with closing(open_store(tmp_path / "home", url)) as opened:
        yield opened
