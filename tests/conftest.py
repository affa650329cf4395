"""Fixtures for every folder. A folder's own conftest.py may replace them."""

from contextlib import ExitStack

import pytest
from support.direct import Direct
from support.judge import write_toy_model
from support.provider import Provider
from support.proxy import SHORTENING, Proxy


@pytest.fixture
def provider():
    """Fails the test if it refused a request or saw a prefix move."""
    with Provider() as provider:
        yield provider


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def stack(provider):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def engine_for(stack, provider, home):
    """Takes the features to apply, and settings. All its engines share one home."""
    return lambda *apply, **settings: stack.enter_context(Direct(home, provider, *apply, **settings))


@pytest.fixture(scope="session")
def shared_proxies(tmp_path_factory):
    """The processes behind the fixtures of `support.shared_proxy`."""
    with (
        Provider(check=False) as provider,
        Proxy(tmp_path_factory.mktemp("home"), provider.url, *SHORTENING) as shortening,
        Proxy(tmp_path_factory.mktemp("home"), provider.url, "--recovery", "shell") as observing,
    ):
        yield provider, shortening, observing


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    return str(write_toy_model(tmp_path_factory.mktemp("toy")))
