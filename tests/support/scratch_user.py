"""Fixtures for folders whose tests run commands as a user who has no settings yet."""

import json

import pytest
from click.testing import CliRunner

from scrimp.cli.app import main


@pytest.fixture
def home(tmp_path, monkeypatch):
    """With a scratch user and folder around it, so that no real host's settings are read."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "PI_CODING_AGENT_DIR", "SCRIMP_STORE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir(mode=0o700)
    return tmp_path / "home"


@pytest.fixture
def say(home):
    """What a command prints, parsed if it was asked for JSON."""

    def say(*words, status=0):
        done = CliRunner().invoke(main, [*words, "--home", str(home)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in words else done.output

    return say
