"""Start, find and stop a server that runs in the background: the proxy, or the judge.

A server publishes its address in a file, and holds a lock on that file until its process ends. The system
frees the lock even after `kill -9`, so the lock tells a live server from a file that one left behind.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, BinaryIO, TypeVar

import msgspec

from scrimp import __version__
from scrimp.core.errors import ScrimpError
from scrimp.core.home import private_folder, write_private

if sys.platform != "win32":
    import fcntl

T = TypeVar("T")

# -P keeps the working folder off the import path, so a repository cannot shadow our modules.
SCRIMP_COMMAND = (sys.executable, "-P", "-m", "scrimp")

_STOP_SECONDS = 40  # a server lets its open replies finish first
_POLL_SECONDS = 0.02


class Address(msgspec.Struct, frozen=True):
    """What a server publishes about itself."""

    pid: Annotated[int, msgspec.Meta(gt=0)]
    port: int
    version: str = ""
    pid_namespace: str | None = None  # None where the server takes no lock


class Daemon:
    """One background server, whether or not it is running. It may be shared between threads."""

    def __init__(self, name: str, address_file: Path, log: Path) -> None:
        self.name, self.address_file, self.log = name, address_file, log
        self.start_lock_file = address_file.with_name(f"{address_file.stem}-start.lock")
        self._process: subprocess.Popen[bytes] | None = None
        self._one_starter = threading.Lock()

    def address(self) -> Address | None:
        """Return the last published address. After a kill, others may have taken its pid and its port."""
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self.address_file.read_bytes(), type=Address)
        return None

    def is_alive(self) -> bool:
        """Whether the process that published the address still exists, even if it does not answer."""
        with suppress(OSError), self.address_file.open("rb") as file:
            return _is_locked(file)
        return False

    @contextmanager
    def published(self, port: int) -> Iterator[None]:
        """Publish this process as the server, in place of any other. Raises `OSError`."""
        address = Address(os.getpid(), port, __version__, _pid_namespace())
        draft = self.address_file.with_name(f".draft-{self.address_file.name}-{address.pid}")
        write_private(draft, msgspec.json.encode(address))
        if sys.platform != "win32":  # never closed, so that `stop` can wait for the very end of the process
            fcntl.flock(os.open(draft, os.O_RDWR), fcntl.LOCK_EX)
        draft.replace(self.address_file)
        try:
            yield
        finally:
            if self.address() == address:  # a newer server may have taken over
                with suppress(OSError):
                    self.address_file.unlink()

    @contextmanager
    def start_lock(self, seconds: float) -> Iterator[bool]:
        """Keep other processes from starting a second server. Yields False if one of them has the lock."""
        from filelock import FileLock, Timeout  # slow to import

        private_folder(self.start_lock_file.parent)
        with ExitStack() as held:
            lock = FileLock(self.start_lock_file, mode=0o600)
            with suppress(Timeout):
                held.enter_context(lock.acquire(timeout=seconds))
            yield lock.is_locked

    def start(
        self, arguments: Sequence[str], environment: Mapping[str, str] | None
    ) -> subprocess.Popen[bytes]:
        """Run `scrimp ARGUMENTS` apart from our terminal and pipes, unless our last start still runs."""
        with self._one_starter:
            if self._process is None or self._process.poll() is not None:
                folder = private_folder(self.log.parent)
                with open(self.log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
                    self._process = subprocess.Popen(
                        [*SCRIMP_COMMAND, *arguments],
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        env=environment,
                        cwd=folder,
                        start_new_session=True,
                    )
                threading.Thread(target=self._process.wait, daemon=True).start()  # leaves no zombie
            return self._process

    def start_until(
        self, ask: Callable[[], T | None], start: Callable[[], subprocess.Popen[bytes]], deadline: float
    ) -> T:
        """Return the first answer of `ask`, calling `start` whenever no process of ours is running.

        Raises `ScrimpError` if the server fails, and `TimeoutError` after the monotonic `deadline`.
        """
        earlier, process = self._process, None
        while not (answer := ask()):
            if time.monotonic() > deadline:
                raise TimeoutError
            status = process.poll() if process else 0
            # An earlier server may have been dying as this call began, which says nothing about a new one.
            if status and process is not earlier:
                raise ScrimpError(f"the {self.name} did not start: {last_line(self.log)}")
            if status is not None:  # 0: it gave way to another server, perhaps one on its way out
                try:
                    process = start()
                except OSError as error:
                    raise ScrimpError(f"cannot start the {self.name}: {error}") from error
            time.sleep(_POLL_SECONDS)
        return answer

    def cancel_start(self) -> None:
        if self._process:
            self._process.terminate()

    def stop(self) -> None:
        """Stop the server and wait for its end. The caller must have seen it answer, or `is_alive`."""
        with suppress(FileNotFoundError, ProcessLookupError), self.address_file.open("rb") as file:
            address = msgspec.json.decode(file.read(), type=Address)
            has_lock = address.pid_namespace is not None
            # It may answer from a container, where the number means another process.
            if has_lock and not (address.pid_namespace == _pid_namespace() and _is_locked(file)):
                raise ScrimpError(
                    f"process {address.pid} here is not the {self.name} on port {address.port}; "
                    "stop it where it runs"
                )
            try:
                os.kill(address.pid, signal.SIGTERM)
            except PermissionError as error:
                raise ScrimpError(
                    f"cannot stop process {address.pid} ({error.strerror}); stop it as its owner"
                ) from error
            deadline = time.monotonic() + _STOP_SECONDS
            while _is_locked(file) if has_lock else not is_free(address.port):
                if time.monotonic() > deadline:
                    raise ScrimpError(
                        f"the {self.name} has not stopped; "
                        f"`kill -9 {address.pid}` ends it, and loses no original"
                    )
                time.sleep(_POLL_SECONDS)


def shim_command(host: str, home: Path) -> list[str]:
    """Return the command of a hook. -S and -E skip `site` and the user's variables, for a quick start."""
    return [sys.executable, "-S", "-E", str(Path(__file__).parents[1] / "shim/client.py"), host, str(home)]


def last_line(log: Path) -> str:
    """Return what a server logged last, which is why it died."""
    lines = log.read_text(errors="replace").strip().splitlines()
    return lines[-1].removeprefix("scrimp: ") if lines else "it said nothing"


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _is_locked(file: BinaryIO) -> bool:
    if sys.platform != "win32":
        try:
            fcntl.flock(
                file, fcntl.LOCK_SH | fcntl.LOCK_NB
            )  # shared, so that two askers do not see each other
        except BlockingIOError:
            return True
    return False


def _pid_namespace() -> str | None:
    """Name the set of processes in which our pids mean something. Only Linux has more than one."""
    with suppress(OSError):
        return str(Path("/proc/self/ns/pid").readlink())
    return None if sys.platform == "win32" else sys.platform
