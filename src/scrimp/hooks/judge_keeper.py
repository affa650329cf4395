"""The judge as a hook may use it: looked after, and never waited on for long."""

from __future__ import annotations

import time
from pathlib import Path

from scrimp.core.settings import JudgeSettings, load_valid_settings
from scrimp.hooks.gates.health import State
from scrimp.judge.address import Info
from scrimp.judge.client import JudgeClient
from scrimp.judge.upstream import Access

_SECONDS_TO_ANSWER = 0.5
_SECONDS_BETWEEN_LOOKS = 60
_POLL_SECONDS = 0.05


class JudgeKeeper:
    def __init__(self, home: Path, settings: JudgeSettings) -> None:
        # The keys in this process are for the judge of its own settings, and a hook call may name another.
        own = load_valid_settings(home).settings
        is_another = settings.key_variable is not None and settings.url != own.judge.url
        access = Access(own.trusted_network, variables={}) if is_another else None
        self.client = JudgeClient(home, settings, _SECONDS_TO_ANSWER, access)
        self._has_model = settings.model != "none" or settings.url is not None
        self._info: Info | None = None
        self._next_look = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_look

    @property
    def url(self) -> str:
        """Where it was at the last look, if it was ready. With no model it would answer flat."""
        return self._info.url if self._info and self.state is State.READY else ""

    @property
    def state(self) -> State:
        if self._info is None:
            return State.DOWN
        if self._info.startup_error or not self._has_model:
            return State.NO_MODEL
        return State.READY if self._info.loaded else State.LOADING

    def look(self) -> State:
        """A look also holds off the server's idle exit."""
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        self._info = self.client.info()
        return self.state

    def wait(self, deadline: float) -> None:
        """Until it is ready or has failed, and not past `deadline` on the wall clock."""
        while self.state in (State.DOWN, State.LOADING) and time.time() + _SECONDS_TO_ANSWER < deadline:
            time.sleep(_POLL_SECONDS)
            self.look()
