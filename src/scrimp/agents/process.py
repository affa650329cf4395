"""Run the agent so that the terminal, and whoever started us, can hardly tell that we are in between."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from scrimp.core.errors import ScrimpError


def _signals(*names: str) -> set[int]:
    return {getattr(signal, name) for name in names if hasattr(signal, name)}


_FROM_KEYBOARD = _signals("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = _FROM_KEYBOARD | _signals("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_REPEATED = _signals("SIGINT", "SIGTERM", "SIGHUP")


def run_to_its_end(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Its exit status, or minus the signal that ended it."""
    child, pending = None, []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            pending.append(number)
        # The terminal has told the agent already, and a second Ctrl-C means "quit" to most.
        elif number not in _FROM_KEYBOARD or not _has_the_terminal():
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    with _handling(pass_on):
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)  # keeps `<(...)` open
        except OSError as error:
            raise ScrimpError(f"cannot start {command[0]} ({error.strerror}); install it again") from error
        for number in pending:
            child.send_signal(number)
        if child.returncode is None and sys.platform != "win32":
            child.returncode = _wait_through_stops(child.pid)
        return child.wait()


def exit_as(status: int) -> NoReturn:
    """A shell ends a loop only if its command died of the interrupt, so die of it too."""
    if -status in _REPEATED:
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


@contextmanager
def _handling(handler: signal._HANDLER) -> Iterator[None]:
    # One that is ignored, as under nohup, stays ignored for the agent.
    heeded = [number for number in _PASSED_ON if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def _wait_through_stops(pid: int) -> int:
    """An agent that reads Ctrl-Z itself may stop only itself, and the shell is watching us."""
    while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
        time.sleep(0.1)  # if the whole job was stopped, it has been continued by the time this ends
        changed, status = os.waitpid(pid, os.WNOHANG | os.WCONTINUED)
        if changed and not os.WIFCONTINUED(status):
            break
        if not changed and _has_the_terminal():
            signal.raise_signal(signal.SIGTSTP)
            os.kill(pid, signal.SIGCONT)
    return os.waitstatus_to_exitcode(status)


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
