"""One engine for all the tests of a module. The fixture `applied` names its features."""

import pytest

from support.clients import Anthropic
from support.direct import Direct
from support.provider import Provider


@pytest.fixture(scope="module")
def running(tmp_path_factory, applied):
    home = tmp_path_factory.mktemp("home")
    with Provider(check=False) as provider, Direct(home, provider, applied) as engine:
        yield provider, engine


@pytest.fixture
def provider(running):
    running[0].requests.clear()
    yield running[0]
    running[0].check()


@pytest.fixture
def engine(running, provider):
    return running[1]


@pytest.fixture
def client(engine, provider):
    return Anthropic(engine, provider)
