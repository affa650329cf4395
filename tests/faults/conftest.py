import sys
from contextlib import ExitStack

import pytest
from faults.forked import Forked, Nursery
from support.direct import Direct
from support.provider import Provider


@pytest.fixture(scope="session")
def nursery():
    if sys.platform != "linux":
        pytest.skip("limits on another process need Linux")
    with Nursery() as nursery:
        yield nursery


@pytest.fixture
def provider():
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


@pytest.fixture
def proxy_for(stack, nursery, provider, home):
    """Takes the options of `scrimp up`. All its proxies share one home."""

    def start(*options, upstream=provider.url, **more):
        return stack.enter_context(Forked(nursery, home, upstream, *options, **more))

    return start
