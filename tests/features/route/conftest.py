import pytest
from support.provider import Provider
from support.provider.refusals import as_real_models_do
from support.proxy import Proxy
from support.routing import ScriptedJudge


@pytest.fixture(scope="session")
def shared_servers(tmp_path_factory):
    with Provider(check=False) as provider, ScriptedJudge() as judge:
        options = ("--apply", "route", "--judge-url", judge.url)
        env = {"SCRIMP_ROUTE_GO_HIGHER": "true"}
        with Proxy(tmp_path_factory.mktemp("home"), provider.url, *options, env=env) as proxy:
            yield provider, judge, proxy


@pytest.fixture
def provider(shared_servers):
    """Fails the test if it refused a request or saw a prefix move, unless the test clears `requests`."""
    provider = shared_servers[0]
    provider.requests.clear()
    provider.queue.clear()
    provider.rules[:] = [as_real_models_do]
    yield provider
    provider.check()


@pytest.fixture
def judge(shared_servers):
    judge = shared_servers[1]
    judge.asked.clear()
    judge.faults.clear()
    return judge


@pytest.fixture
def proxy(shared_servers, provider, judge):
    return shared_servers[2]
