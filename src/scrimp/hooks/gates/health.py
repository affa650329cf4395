"""The `health` gate: keep the judge running for clients that cannot start it."""

import time
from enum import StrEnum
from pathlib import Path

from scrimp.core.settings import JudgeSettings, load_valid_settings
from scrimp.hooks.gates.checks import CheckResult, Gate, act, decline
from scrimp.judge.client import Info, JudgeClient
from scrimp.judge.upstream import Access

_SECONDS_TO_ANSWER = 0.5
_SECONDS_BETWEEN_POLLS = 60
_SECONDS_BETWEEN_POLLS_WHILE_WAITING = 0.05


class JudgeHealth(StrEnum):
    """How the judge was found at the last poll."""

    READY = "ready"
    LOADING = "loading"
    NO_MODEL = "no_model"  # the server tries again by itself, so a restart would not help
    DOWN = "down"


def check_health(state: JudgeHealth) -> CheckResult:
    return act(Gate.HEALTH, "start", state) if state is JudgeHealth.DOWN else decline(Gate.HEALTH, state)


class JudgeMonitor:
    """Polls the judge, and gives hooks a client that never waits for long."""

    def __init__(self, home: Path, settings: JudgeSettings) -> None:
        # The keys in this process are for the judge of its own settings, and a hook call may name another.
        own = load_valid_settings(home).settings
        is_another = settings.key_variable is not None and settings.url != own.judge.url
        access = Access(own.trusted_network, variables={}) if is_another else None
        self.client = JudgeClient(home, settings, _SECONDS_TO_ANSWER, access)
        self._has_model = settings.model != "none" or settings.url is not None
        self._info: Info | None = None
        self._next_poll = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_poll

    @property
    def url(self) -> str:
        """Its address if it was ready at the last poll. Without a model its answers would mean nothing."""
        return self._info.url if self._info and self.state is JudgeHealth.READY else ""

    @property
    def state(self) -> JudgeHealth:
        if self._info is None:
            return JudgeHealth.DOWN
        if self._info.startup_error or not self._has_model:
            return JudgeHealth.NO_MODEL
        return JudgeHealth.READY if self._info.loaded else JudgeHealth.LOADING

    def poll(self) -> JudgeHealth:
        """Ask the server how it is, which also holds off its idle exit."""
        self._next_poll = time.monotonic() + _SECONDS_BETWEEN_POLLS
        self._info = self.client.info()
        return self.state

    def wait(self, deadline: float) -> None:
        """Wait until it is ready or has failed, and not past `deadline` on the wall clock."""
        while (
            self.state in (JudgeHealth.DOWN, JudgeHealth.LOADING)
            and time.time() + _SECONDS_TO_ANSWER < deadline
        ):
            time.sleep(_SECONDS_BETWEEN_POLLS_WHILE_WAITING)
            self.poll()
