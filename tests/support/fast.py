"""A plugin for `make test-fast`: a test is skipped at the moment that it would start a process.

Starting processes takes most of the suite's time, and finding such tests this way needs no marks.
"""

import sys
import threading

import pytest

_testing = threading.local()


def pytest_configure():
    sys.addaudithook(_skip_at_a_process)


def _skip_at_a_process(event, arguments):
    is_watched = event == "subprocess.Popen" and getattr(_testing, "is_on", False)
    if is_watched and arguments[0] != "git":  # the graph lists files with git, which is quick
        pytest.skip("starts a process")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    _testing.is_on = True
    try:
        return (yield)
    finally:
        _testing.is_on = False


pytest_runtest_setup = pytest_runtest_call
