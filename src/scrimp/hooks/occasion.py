"""What a handler is given."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from scrimp.core.features import Recovery, parse_features
from scrimp.core.hooks import Event, EventKind, Reply
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.results import Session

SECONDS_TO_ANSWER = 0.25  # kept back from the shim's deadline, to store the decision and send it


@dataclass(frozen=True)
class Occasion:
    event: Event
    settings: Settings  # the call's own
    deadline: float  # on the wall clock
    is_under_run: bool  # the agent was started by `scrimp run`
    arrived: float = field(default_factory=time.monotonic)

    @property
    def is_abandoned(self) -> bool:
        """The host has carried on without a reply."""
        return time.time() > self.deadline + SECONDS_TO_ANSWER

    @cached_property
    def session(self) -> Session:
        event, settings = self.event, self.settings
        can_recover = event.expand_tool and settings.recovery is not Recovery.NONE
        run = Run(
            agent=event.host,
            apply=parse_features(("safe",) if settings.apply is None else settings.apply),
            recovery=Recovery.MCP if can_recover else Recovery.NONE,
            expand_tool=f"the tool {event.expand_tool}",
            codec=settings.codec,
            settings=settings.for_launch(),
        )
        return Session(run=run, id=event.session, subagent=event.subagent, model=event.model)


Handler = Callable[[Occasion], Reply | None]
Handlers = Mapping[EventKind, Sequence[Handler]]
