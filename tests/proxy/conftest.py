import pytest
from support.clients import CLIENTS, Anthropic
from support.provider import Provider
from support.proxy import SHORTENING, Proxy


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    with (
        Provider(check=False) as provider,
        Proxy(tmp_path_factory.mktemp("home"), provider.url, *SHORTENING) as shortening,
        Proxy(tmp_path_factory.mktemp("home"), provider.url, "--recovery", "shell") as observing,
    ):
        yield provider, shortening, observing


@pytest.fixture
def provider(running):
    """Fails the test if it refused a request or saw a prefix move, unless the test clears `requests`."""
    provider = running[0]
    provider.requests.clear()
    provider.queue.clear()
    yield provider
    provider.check()


@pytest.fixture
def proxy(running, provider):
    return running[1]


@pytest.fixture
def observer(running, provider):
    return running[2]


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
