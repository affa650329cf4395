"""The judge for callers: a client of its server, which is started when it is needed."""

from __future__ import annotations

import subprocess
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from scrimp.core.questions import Answer, Basis, Content, Question
from scrimp.core.settings.judge import JudgeSettings
from scrimp.judge.address import Address, Info
from scrimp.judge.chain import Chain
from scrimp.judge.http import CallError, call
from scrimp.judge.upstream import ask_system_one
from scrimp.runtime.daemon import last_line, start_detached

_POLL_SECONDS = 0.03


def build_chain(home: Path, settings: JudgeSettings) -> Chain:
    """The backends, in this process. Their models start to load in the background."""
    from scrimp.judge import builtin  # numpy and the tokenizer, which a client has no use for
    from scrimp.runtime.plugins import collect

    return Chain.build(collect("register_judge_backends", builtin), home, settings)


class JudgeClient:
    """A `Judge` that may be shared between threads. `seconds` bounds each call, a cold start included."""

    NAME = "client"  # the decider of a flat answer when the server gave none

    def __init__(self, home: Path, settings: JudgeSettings, seconds: float = 15) -> None:
        self._home, self._settings, self._seconds = home.absolute(), settings, seconds
        self._address = Address.of(home, settings)
        self._log = self._home / "judge" / "server.log"
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        started = time.monotonic()
        answers = ask_system_one(self._post, state, questions, "scrimp", self.NAME)
        elapsed = (time.monotonic() - started) * 1000
        return {key: replace(answer, latency_ms=elapsed) for key, answer in answers.items()}

    def info(self) -> Info | None:
        """None when no server is running. Starts nothing."""
        return self._address.info(self._seconds)

    def start(self) -> None:
        """Have a server running soon, without waiting for it."""
        if not self.info():
            self._spawn()

    def _post(self, body: object) -> object:
        deadline = time.monotonic() + self._seconds
        url = self._server(deadline).url
        return call(f"{url}/v1/systemone", body, deadline - time.monotonic())

    def _server(self, deadline: float) -> Info:
        # Asked before every call: it proves whose port this is, and holds off the idle exit.
        process = None
        while not (info := self._address.info(deadline - time.monotonic())):
            if time.monotonic() > deadline:
                raise CallError(Basis.TIMED_OUT, "the judge is still starting")
            try:
                # A clean exit means that another server held the lock, perhaps on its way out.
                process = process if process and process.poll() != 0 else self._spawn()
            except OSError as error:
                raise CallError(Basis.UNREACHABLE, f"cannot start the judge: {error}") from error
            if process.poll():
                raise CallError(Basis.UNREACHABLE, f"the judge did not start: {last_line(self._log)}")
            time.sleep(_POLL_SECONDS)
        return info

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if not self._process or self._process.poll() is not None:
                settings = msgspec.json.encode(self._settings).decode()
                arguments = ["judge", "serve", "--home", str(self._home), "--on-demand", settings]
                self._process = start_detached(arguments, self._log)
            return self._process
