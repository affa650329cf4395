"""Look in on a home's proxy and store, and stop the proxy. Nothing here starts or creates either."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from scrimp.core.errors import ScrimpError
from scrimp.core.exchanges import Fault
from scrimp.core.features import Feature
from scrimp.core.home import write_private
from scrimp.core.runs import LOCAL_USER
from scrimp.daemon import files
from scrimp.daemon.proxy import health_of
from scrimp.store import read_store
from scrimp.store.history import newest_decisions
from scrimp.store.ledger import Period
from scrimp.store.store import Store, has_store
from scrimp.store.tallies import date_of

_STOP_SECONDS = 40  # the proxy lets open replies finish first
_WARNING_SECONDS = 7 * 86400
_ACKNOWLEDGED_FILE = "acknowledged"  # holds a time; faults before it raise no alarm


class Running(NamedTuple):
    pid: int
    port: int
    since: float
    health: dict[str, Any]  # empty where it lives, but does not answer


class Alarm(NamedTuple):
    is_grave: bool
    text: str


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


def existing_store(home: Path, url: str | None) -> Store | None:
    """An empty file counts as none: opening it would make a new store in place of a lost one."""
    return read_store(home, url) if url or has_store(home) else None


def last_hook_decision(store: Store, host: str) -> str | None:
    """Its local time."""
    found = newest_decisions(store.database, LOCAL_USER, 1, kind=Feature.CODEC.value, agent=host, exchange="")
    return datetime.fromtimestamp(found[0].at).isoformat(" ", "seconds") if found else None


def proxy_alarms(proxy: Running | None) -> list[Alarm]:
    if proxy and not proxy.health:
        return [Alarm(True, f"the proxy (pid {proxy.pid}) does not answer; run `scrimp stop`")]
    return [
        Alarm(False, f"the codec {name} failed three times and is off; `scrimp stop` gives it a new start")
        for name in (proxy.health["codecs_switched_off"] if proxy else ())
    ]


def acknowledge_faults(home: Path) -> None:
    """Silence the alarms for the requests recorded so far. Reports still count them."""
    write_private(home / _ACKNOWLEDGED_FILE, str(time.time()).encode())


def _acknowledged_at(home: Path) -> float:
    try:
        return float((home / _ACKNOWLEDGED_FILE).read_bytes())
    except (OSError, ValueError):
        return 0.0


def ledger_alarms(store: Store) -> list[Alarm]:
    tallies = store.ledger.tallies(LOCAL_USER, Period(since=_acknowledged_at(store.home)))

    def seen(fault: Fault, since: float) -> str:
        days = [(cell.day, n) for cell, sums in tallies.items() if (n := sums.get(f"faults.{fault}"))]
        count = round(sum(n for day, n in days if day >= since))
        return f"{count} request{'s' * (count > 1)}, last on {date_of(max(days)[0])}" if count else ""

    alarms = []
    if when := seen(Fault.PREFIX_BROKEN, 0):
        text = f"PREFIX BROKEN: the provider saw history change in an edited conversation ({when})"
        fix = "run `scrimp pause` and report it as a bug, then run `scrimp status --acknowledge`"
        alarms.append(Alarm(True, f"{text}; {fix}"))
    if when := seen(Fault.RECOVERY_ROUTE_MISSING, time.time() - _WARNING_SECONDS):
        text = f"a conversation with hidden text had no way to fetch it ({when})"
        alarms.append(Alarm(False, f"{text}; resume it with `scrimp run AGENT`"))
    return alarms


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
