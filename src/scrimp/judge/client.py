"""The judge for callers: a client of its server, which is started when it is needed."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Answer, Basis, Content, Question
from scrimp.core.settings import JudgeSettings, variable_for
from scrimp.daemon.start import last_line, start_detached
from scrimp.judge.address import Address, Info, ModelInfo
from scrimp.judge.http import CallError, call
from scrimp.judge.upstream import Access, ask_system_one, key_variable_of

_POLL_SECONDS = 0.03


class JudgeClient:
    """A `Judge` that may be shared between threads. `seconds` bounds each call, a cold start included."""

    NAME = "client"  # the decider of a flat answer when the server gave none

    def __init__(
        self, home: Path, settings: JudgeSettings, seconds: float = 15, access: Access | None = None
    ) -> None:
        """`access` is that of the caller, where this process's own environment is not theirs."""
        self._access = access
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

    def wait_until_loaded(self, progress: Callable[[str], None] = lambda _: None) -> Info | None:
        """Start the server, and wait however long its models take to arrive or to fail."""
        try:
            info: Info | None = self._server(time.monotonic() + self._seconds)
        except CallError as error:
            raise ScrimpError(error.note) from error
        shown: set[ModelInfo] = set()
        while info and not info.loaded and not info.startup_error:
            for model in set(info.models) - shown:
                progress(f"{model.name}: {model.status}")
            shown |= set(info.models)
            time.sleep(0.2)
            info = self.info()
        return info

    def _post(self, body: object) -> object:
        deadline = time.monotonic() + self._seconds
        url = self._server(deadline).url
        return call(f"{url}/v1/systemone", body, deadline - time.monotonic(), self._address.authorization)

    def _server(self, deadline: float) -> Info:
        # Asked before every call: it proves whose port this is, and holds off the idle exit.
        earlier, process = self._process, None
        while not (info := self._address.info(deadline - time.monotonic())):
            if time.monotonic() > deadline:
                raise CallError(Basis.TIMED_OUT, "the judge is still starting")
            status = process.poll() if process else 0
            # An earlier server may have been dying as this call began, which says nothing about a new one.
            if status and process is not earlier:
                raise CallError(Basis.UNREACHABLE, f"the judge did not start: {last_line(self._log)}")
            if status is not None:  # 0: another server held the lock, perhaps on its way out
                try:
                    process = self._spawn()
                except OSError as error:
                    raise CallError(Basis.UNREACHABLE, f"cannot start the judge: {error}") from error
            time.sleep(_POLL_SECONDS)
        return info

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if not self._process or self._process.poll() is not None:
                settings = msgspec.json.encode(self._settings).decode()
                arguments = ["judge", "serve", "--home", str(self._home), "--on-demand", settings]
                self._process = start_detached(arguments, self._log, self._environment())
            return self._process

    def _environment(self) -> dict[str, str] | None:
        if self._access is None:
            return None
        key = key_variable_of(self._settings.url or "", self._settings.key_variable)
        inherited = {name: value for name, value in os.environ.items() if name != key}
        trust = {variable_for("trusted_network"): str(self._access.trusted_network).lower()}
        return {**inherited, **self._access.variables, **trust}
