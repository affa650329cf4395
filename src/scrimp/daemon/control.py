"""Look in on a home's proxy and store, and stop the proxy. Nothing here starts or creates either."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scrimp.core.errors import ScrimpError
from scrimp.daemon import files
from scrimp.daemon.proxy import health_of

_STOP_SECONDS = 40  # the proxy lets open replies finish first


class Running(NamedTuple):
    pid: int
    port: int
    since: float
    health: dict[str, Any]  # empty where it lives, but does not answer


def running_proxy(home: Path) -> Running | None:
    """A file left by a killed proxy may name a pid and a port that others have taken since."""
    path = files.address_file(home)
    try:
        address, since = json.loads(path.read_bytes()), path.stat().st_mtime
        pid, port = int(address["pid"]), int(address["port"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if (health := health_of(home, port)).get("pid") == pid:
        return Running(pid, port, since, health)
    is_silent = _is_a_proxy(pid) and re.search(rf"--home[= ]{re.escape(str(home))} (--|$)", _command_of(pid))
    return Running(pid, port, since, {}) if is_silent else None


def stop(proxy: Running) -> None:
    """Returns once it has gone, with its books written."""
    if not _is_a_proxy(proxy.pid):  # it may answer from a container, where the number means another process
        raise ScrimpError(
            f"process {proxy.pid} here is not the proxy on port {proxy.port}; stop it where it runs"
        )
    try:
        os.kill(proxy.pid, signal.SIGTERM)
    except ProcessLookupError:
        return
    except OSError as error:
        raise ScrimpError(
            f"cannot stop process {proxy.pid} ({error.strerror}); stop it as its owner"
        ) from error
    deadline = time.monotonic() + _STOP_SECONDS
    while _is_a_proxy(proxy.pid):
        if time.monotonic() > deadline:
            raise ScrimpError(
                f"the proxy has not stopped; `kill -9 {proxy.pid}` ends it, and loses no original"
            )
        time.sleep(0.02)


def _is_a_proxy(pid: int) -> bool:
    return os.name == "nt" or "scrimp up " in _command_of(pid)  # on Windows, its own word must do


def _command_of(pid: int) -> str:
    """With a space after each word. Empty for a process that has ended."""
    with suppress(OSError):
        if Path("/proc/self").exists():
            return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).replace("\0", " ")
        said = subprocess.run(
            ["ps", "-ww", "-o", "command=", "-p", str(pid)], capture_output=True, check=False
        )
        return os.fsdecode(said.stdout).replace("\n", " ")
    return ""
