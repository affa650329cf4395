"""Other users of the machine can read nothing."""

import os
import stat

import pytest
from support.clients import Anthropic, build_log
from support.command import scrimp
from support.provider import Provider
from support.proxy import SHORTENING, Proxy

from scrimp.core.home import prepare_home


@pytest.fixture(autouse=True)
def _no_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


@pytest.mark.parametrize("exists", [False, True])
def test_a_home_and_a_named_store_are_private_even_if_they_were_loose(tmp_path, exists):
    home, file = tmp_path / "home", tmp_path / "store.db"
    if exists:
        home.mkdir()
        file.touch()
    options = (*SHORTENING, "--store-bodies", "--store", f"sqlite:///{file}")
    with Provider() as provider, Proxy(home, provider.url, *options) as proxy:
        Anthropic(proxy, provider).run(build_log(120))
        for words in ["pause"], ["config", "set", "port", "1"]:
            assert scrimp(*words, "--home", home).returncode == 0
        assert file.with_name("store.db-wal").exists()
        assert [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077] == []


def test_a_folder_that_is_not_scrimps_own_keeps_its_mode(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name, mode in ("user", 0o755), ("tmp", 0o1777):
        (tmp_path / name).mkdir(mode)
        assert stat.S_IMODE(prepare_home(tmp_path / name).stat().st_mode) == mode
