"""An interactive shell on a pseudo-terminal, for what only happens at a keyboard."""

import os
import re
import select
import shlex
import subprocess
import sys
import termios
import time

SHELL = ["bash", "--norc", "--noprofile", "-i"]
_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
_UNSEEN = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\s")
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}  # the cursor's place, and what we are


class Terminal:
    def __init__(self, command, folder, environment):
        self._master, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (50, 200))
        self._shell = subprocess.Popen(
            [sys.executable, "-c", _TAKE_TERMINAL, *command], stdin=theirs, cwd=folder, env=environment
        )
        os.close(theirs)
        self._screen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        try:
            self._shell.wait(10)
        finally:
            self._shell.kill()

    def enter(self, command):
        self.type(shlex.join(map(str, command)) + "\n")

    def type(self, *bursts):
        """With a pause before each, or an agent would take the keys for pasted text."""
        for keys in bursts:
            time.sleep(0.5)
            self._screen = b""
            os.write(self._master, keys.encode())

    def expect(self, text, seconds=60):
        """Wait for `text` to be printed after the last keys. Spaces do not count, as agents draw them."""
        deadline = time.monotonic() + seconds
        while _UNSEEN.sub("", text) not in (shown := _UNSEEN.sub("", self._screen.decode(errors="replace"))):
            assert time.monotonic() < deadline, f"no {text!r} in: {shown[-3000:]}"
            if select.select([self._master], [], [], 0.1)[0]:
                self._screen += (fresh := os.read(self._master, 65536))
                os.write(self._master, b"".join(answer for ask, answer in _ANSWERS.items() if ask in fresh))
        return shown
