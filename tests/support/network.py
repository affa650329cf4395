"""A network namespace with nothing in it but loopback, so that a real agent can reach only our servers."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

# Keeps the namespace alive, and hands out sockets that belong to it.
_HOLDER = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
parent = socket.socket(fileno=0)
while parent.recv(1):
    with socket.socket() as inside:
        socket.send_fds(parent, [b"."], [inside.fileno()])
"""


class Network:
    def __enter__(self):
        is_root = os.geteuid() == 0
        self._control, theirs = socket.socketpair()
        with theirs:
            unshare = ["unshare", "-n" if is_root else "-rn"]
            self._holder = subprocess.Popen([*unshare, sys.executable, "-c", _HOLDER], stdin=theirs)
        self.socket().close()
        self._identity = _namespace_of(Path(f"/proc/{self._holder.pid}"))
        assert self._identity not in (None, _namespace_of(Path("/proc/self")))
        as_its_user = [] if is_root else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--net", *as_its_user]
        return self

    def __exit__(self, *_):
        # Whatever is in the namespace was started by the test, detached servers included.
        for ending in (signal.SIGTERM, signal.SIGKILL):
            for pid in self._processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, ending)
            deadline = time.monotonic() + 3
            while self._processes() and time.monotonic() < deadline:
                time.sleep(0.05)
        self._control.close()
        self._holder.wait()

    def socket(self):
        """A new TCP socket inside, for use from outside."""
        self._control.send(b".")
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, 1)
        assert descriptors, "cannot make a network namespace; `unshare -rn ip link set lo up` must work"
        return socket.socket(fileno=descriptors[0])

    def listener(self):
        listener = self.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        return listener

    def _processes(self):
        return [int(p.name) for p in Path("/proc").glob("[0-9]*") if _namespace_of(p) == self._identity]


def _namespace_of(process):
    with suppress(OSError):
        return (process / "ns/net").readlink()
    return None
