"""A home on a small file system of its own, with no room left."""

import subprocess
from contextlib import suppress

import pytest
from support.clients import Anthropic, build_log
from support.command import scrimp
from support.provider import Provider
from support.proxy import SHORTENING, Proxy


@pytest.fixture
def home(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=6m,mode=700", "none", tmp_path]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(home):
    with suppress(OSError), (home / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_proxy_that_starts_there_replays_relays_and_names_the_cause(home):
    with Provider() as provider, Proxy(home, provider.url, *SHORTENING) as proxy:
        old = Anthropic(proxy, provider)
        shown = old.run(build_log(120))
        proxy.__exit__()
        fill(home)
        proxy.__enter__()
        assert old.say("More.").results == [shown] != [build_log(120)]
        assert Anthropic(proxy, provider).run(build_log(130)) == build_log(130)
        assert "its disk is full" in proxy.log
        assert scrimp("report", "--home", home).returncode == 0
        (home / "filler").unlink()
        assert "scrimp expand" in Anthropic(proxy, provider).run(build_log(140))
        assert len(proxy.exchanges()) == len(provider.requests)
