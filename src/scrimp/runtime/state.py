"""The small files through which commands find and steer a running proxy."""

from __future__ import annotations

import shlex
from pathlib import Path

from scrimp.core.home import default_home


def address_file(home: Path) -> Path:
    """JSON with `pid`, `port` and `version`, while a proxy serves this home."""
    return home / "proxy.json"


def hook_socket(home: Path) -> Path:
    """The shim, which imports nothing of ours, knows this name too."""
    return home / "hook.sock"


def pause_file(home: Path) -> Path:
    """While it exists nothing new is edited. Earlier edits still replay."""
    return home / "paused"


def home_option(home: Path) -> str:
    """What a command in another shell needs, to find this home."""
    return "" if home == default_home() else f"--home {shlex.quote(str(home))}"
