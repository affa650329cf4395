"""Fixtures for folders whose tests share two real proxies: one that shortens, and one that observes."""

import pytest

from support.clients import CLIENTS, Anthropic
from support.proxy import SHORTENING, Proxy


@pytest.fixture
def provider(shared_proxies):
    """Fails the test if it refused a request or saw a prefix move, unless the test clears `requests`."""
    provider = shared_proxies[0]
    provider.requests.clear()
    provider.queue.clear()
    yield provider
    provider.check()


@pytest.fixture
def proxy(shared_proxies, provider):
    return shared_proxies[1]


@pytest.fixture
def observer(shared_proxies, provider):
    return shared_proxies[2]


@pytest.fixture
def own_proxy(provider, tmp_path):
    """For a test that restarts it, or breaks its store."""
    with Proxy(tmp_path / "home", provider.url, *SHORTENING) as proxy:
        yield proxy


@pytest.fixture(params=CLIENTS, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture
def client(proxy, provider):
    return Anthropic(proxy, provider)
