from contextlib import closing

import pytest
from support.gateway import Replica
from support.postgres import postgres, postgres_server  # noqa: F401
from support.provider import Call, Provider

from scrimp.store import open_store


def always_calls(request):
    return Call("Bash", {"command": f"pytest tests/part{len(request.results)}"})


@pytest.fixture
def provider():
    with Provider(always_calls) as provider:
        yield provider


@pytest.fixture
def url(postgres):  # noqa: F811
    return postgres.new_database()


@pytest.fixture
def store(url, tmp_path):
    with closing(open_store(tmp_path / "operator", url)) as opened:
        yield opened


@pytest.fixture
def start(tmp_path, url, provider):
    """Starts replicas together, each with a new home."""
    started = []

    def start(*options, count=1, env=None):
        common = ["--store", url, "--upstream", provider.url, "--apply", "safe", "--recovery", "shell"]
        for _ in range(count):
            started.append(Replica(tmp_path / f"home-{len(started)}", *common, *options, env=env))
        ready = [replica.wait() for replica in started[-count:]]
        return ready if count > 1 else ready[0]

    yield start
    for replica in started:
        replica.kill()
