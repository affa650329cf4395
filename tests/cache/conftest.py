from contextlib import ExitStack

import pytest
from support.direct import Direct
from support.provider import Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def start(provider, tmp_path):
    """Takes the features to apply, and settings."""
    with ExitStack() as stack:
        yield lambda apply, **settings: stack.enter_context(Direct(tmp_path, provider, apply, **settings))
