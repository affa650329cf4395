"""Fixtures for every folder. A folder's own conftest.py may replace them."""

from contextlib import ExitStack

import pytest
from support.direct import Direct
from support.provider import Provider
from support.proxy import SHORTENING, Proxy
from support.talk import Door


@pytest.fixture
def provider():
    """Fails the test if it refused a request or saw a prefix move."""
    with Provider() as provider:
        yield provider


@pytest.fixture
def start(provider, tmp_path):
    """Takes the features to apply, and settings."""
    with ExitStack() as stack:
        yield lambda apply, **settings: stack.enter_context(Direct(tmp_path, provider, apply, **settings))


@pytest.fixture
def open_door(provider, tmp_path):
    doors = []

    def opened(**settings):
        doors.append(Door(tmp_path / "home", provider, **settings))
        return doors[-1]

    yield opened
    for door in doors:
        door.close()


@pytest.fixture(scope="session")
def shared_proxies(tmp_path_factory):
    """The processes behind the fixtures of `support.shared_proxy`."""
    with (
        Provider(check=False) as provider,
        Proxy(tmp_path_factory.mktemp("home"), provider.url, *SHORTENING) as shortening,
        Proxy(tmp_path_factory.mktemp("home"), provider.url, "--recovery", "shell") as observing,
    ):
        yield provider, shortening, observing
