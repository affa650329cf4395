"""The proxy that launches share: found if it is running, started if it is not."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from scrimp.core.connection import NETWORK_VARIABLES
from scrimp.core.errors import ScrimpError
from scrimp.core.home import prepare_home
from scrimp.core.settings import own_variables, variable_for
from scrimp.daemon import files
from scrimp.daemon.start import last_line, start_detached

IDLE_SECONDS = 3600
_START_SECONDS = 60
_ANSWER_SECONDS = 10
_LOCK_SECONDS = 90  # longer than a start that is going well can hold it
_WATCH_SECONDS = 0.5


def last_port(home: Path) -> int | None:
    """The port that this home's proxy last took, whether or not it is still there."""
    try:
        return int(json.loads(files.address_file(home).read_bytes())["port"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def running_port(home: Path) -> int | None:
    """The port of this home's live proxy. Starts nothing."""
    port = last_port(home)
    return port if port and health_of(home, port) else None


def ensure_proxy(home: Path, preferred_port: int, store: str | None = None) -> int:
    """The port of a live proxy, which is any free one if the preferred one is taken."""
    with _starting(home):
        return running_port(home) or _start(home, preferred_port if is_free(preferred_port) else 0, store)


@contextmanager
def kept_alive(home: Path, port: int, run_id: str, secrets: bytes, store: str | None) -> Iterator[None]:
    """Tell the proxy that the run goes on, and bring it back on the same port should it die.

    A proxy that lacks the run's `secrets` is given them. When the block ends, the run's requests are all
    in the ledger.
    """
    done = threading.Event()

    def report() -> dict[str, Any] | None:
        health = _ask(port, f"/run/{run_id}/health")
        if health and health.get("run") == "needs_secrets":
            _ask(port, f"/run/{run_id}", "PUT", secrets)
        return health

    def watch() -> None:
        pause = _WATCH_SECONDS
        while not done.wait(pause):
            pause = _WATCH_SECONDS
            try:
                if report() is None and is_free(port):
                    _revive(home, port, store, done)
                    report()
            except (ScrimpError, OSError):  # the reason is in the proxy's log; the screen is the agent's
                pause = 10 * _WATCH_SECONDS

    if (health := report()) and health.get("run", "unknown") == "unknown":
        raise ScrimpError(
            "the running proxy has another store or release than this launch; "
            "`scrimp stop` it, or use another --home"
        )
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        _ask(port, f"/run/{run_id}", "DELETE")


def _revive(home: Path, port: int, store: str | None, done: threading.Event) -> None:
    with _starting(home):
        if is_free(port) and not done.is_set():
            _start(home, port, store)


@contextmanager
def _starting(home: Path) -> Iterator[None]:
    lock = FileLock(prepare_home(home) / "proxy-start.lock", mode=0o600)
    try:
        lock.acquire(timeout=_LOCK_SECONDS)
    except Timeout:
        raise ScrimpError(
            f"another scrimp has been starting the proxy for {_LOCK_SECONDS} seconds; "
            f"end the process that holds {lock.lock_file}"
        ) from None
    try:
        yield
    finally:
        lock.release()


def _shared_environment(store: str | None) -> dict[str, str]:
    """Ours, without the settings and the route that belong to one launch. The proxy serves others too."""
    kept = {
        name: value
        for name, value in own_variables(os.environ, None).items()
        if not name.startswith("SCRIMP_") and name.upper() not in NETWORK_VARIABLES
    }
    return kept | ({variable_for("store"): store} if store else {})  # not an option: it may hold a password


def _start(home: Path, port: int, store: str | None) -> int:
    log = home / "proxy.log"
    arguments = ["up", f"--port={port}", f"--home={home}", f"--idle-exit={IDLE_SECONDS}"]
    process = start_detached(arguments, log, _shared_environment(store))
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie if it dies before us
    deadline = time.monotonic() + _START_SECONDS
    while not (found := running_port(home)) or port not in (0, found):
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.02)
            raise ScrimpError(f"the proxy did not start: {last_line(log)}")
        if time.monotonic() > deadline:
            process.terminate()
            raise ScrimpError(f"the proxy did not start in {_START_SECONDS} seconds; see {log}")
    return found


def health_of(home: Path, port: int) -> dict[str, Any]:
    """Empty unless this home's proxy answers there."""
    health = _ask(port, "/health") or {}
    is_this_home = Path(str(health.get("home"))).resolve() == home.resolve()
    return health if health.get("service") == "scrimp" and is_this_home else {}


def _ask(port: int, path: str, method: str = "GET", body: bytes | None = None) -> dict[str, Any] | None:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=_ANSWER_SECONDS)) as connection:
            connection.connect()
            with _hanging_up(connection.sock):
                connection.request(method, path, body)
                answer = json.loads(connection.getresponse().read(65536))
    except (OSError, HTTPException, ValueError, OverflowError):
        return None
    return answer if isinstance(answer, dict) else None


@contextmanager
def _hanging_up(connection: socket.socket) -> Iterator[None]:
    """Limit a whole answer. A socket's time-out does not end one that trickles in."""

    def hang_up() -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(_ANSWER_SECONDS, hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
