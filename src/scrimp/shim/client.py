"""Pass one hook event to the daemon, and print its reply. With no reply, the host carries on as it was.

    python -S -E client.py HOST HOME [wait]

A host starts this for every tool call, so the usual path imports only what is built into Python.
"""

import _socket
import posix  # `os` would add a fifth to the cost of a call
import sys
import time

SOCKET = "hook.sock"
LOG = "hook.log"
DEADLINE_SECONDS = 2.0
_START_SECONDS = 8
_SECONDS_BETWEEN_STARTS = 5
_LARGEST_LOG = 1 << 20


def ask(host: str, home: str, event: bytes) -> bytes:
    """Sends a line `HOST DEADLINE [run]`, then the event. A whole reply ends in a line feed."""
    posix.chdir(home)  # the path of a socket may be only about a hundred bytes long
    deadline = time.time() + DEADLINE_SECONDS
    under_run = " run" if posix.environ.get(b"SCRIMP_RUN") else ""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(DEADLINE_SECONDS)
        connection.connect(SOCKET)
        connection.sendall(f"{host} {deadline}{under_run}\n".encode() + event)
        connection.shutdown(_socket.SHUT_WR)
        reply = b""
        while not reply.endswith(b"\n"):
            connection.settimeout(max(deadline - time.time(), 0.001))
            if not (received := connection.recv(1 << 20)):
                raise ConnectionResetError("the daemon left without a reply")
            reply += received
        return reply.strip()
    finally:
        connection.close()


def relay(host: str, home: str, event: bytes, waits: bool) -> bytes:
    try:
        try:
            return ask(host, home, event)
        except (FileNotFoundError, ConnectionError):
            _start_daemon(home, waits)
            return ask(host, home, event) if waits else b""
    except OSError as error:
        _note(home, f"an event of {host} was left as it was: {error}")
        return b""


def _start_daemon(home: str, waits: bool) -> None:
    import contextlib
    import os
    import subprocess

    os.makedirs(home, 0o700, exist_ok=True)  # noqa: PTH103
    stamp = f"{home}/hook.started"
    with contextlib.suppress(FileNotFoundError):
        if not waits and 0 <= time.time() - posix.stat(stamp).st_mtime < _SECONDS_BETWEEN_STARTS:
            return
    posix.close(posix.open(stamp, posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC, 0o600))
    _note(home, "the daemon did not answer; starting it")
    command = [sys.executable, "-P", "-m", "scrimp", "hook", "--start", "--home", home]
    log = _open_log(home)
    starter = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=home, start_new_session=True
    )
    posix.close(log)
    with contextlib.suppress(subprocess.TimeoutExpired):
        starter.wait(_START_SECONDS if waits else 0)


def _note(home: str, problem: str) -> None:
    try:
        log = _open_log(home)
        posix.write(log, f"{time.strftime('%Y-%m-%d %H:%M:%S')} {problem}\n".encode(errors="replace"))
        posix.close(log)
    except OSError:
        print(f"scrimp: {problem}", file=sys.stderr)


def _open_log(home: str) -> int:
    log = posix.open(f"{home}/{LOG}", posix.O_WRONLY | posix.O_CREAT | posix.O_APPEND, 0o600)
    if posix.fstat(log).st_size > _LARGEST_LOG:
        posix.ftruncate(log, 0)
    return log


if __name__ == "__main__":
    sys.stdout.buffer.write(relay(sys.argv[1], sys.argv[2], sys.stdin.buffer.read(), "wait" in sys.argv[3:]))
    sys.stdout.buffer.flush()
    posix._exit(0)  # taking the interpreter apart costs more than the call
