import sys

import pytest
from faults.forked import Forked, Nursery


@pytest.fixture(scope="session")
def nursery():
    if sys.platform != "linux":
        pytest.skip("limits on another process need Linux")
    with Nursery() as nursery:
        yield nursery


@pytest.fixture
def proxy_for(stack, nursery, provider, home):
    """Takes the options of `scrimp up`. All its proxies share one home."""

    def start(*options, upstream=provider.url, **more):
        return stack.enter_context(Forked(nursery, home, upstream, *options, **more))

    return start
