import pytest
from support.shared_engine import client, engine, provider, running  # noqa: F401


@pytest.fixture(scope="module")
def applied():
    return "codec"
