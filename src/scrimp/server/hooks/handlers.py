"""Who answers each kind of event. A handler blocks, runs in a thread, and knows no host's format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from scrimp.core.conversation import ToolCall, ToolResult
from scrimp.core.features import Recovery, parse_features
from scrimp.core.hooks import Event, EventKind, Reply
from scrimp.core.runs import Run
from scrimp.core.settings.schema import Settings
from scrimp.engine.engine import Engine
from scrimp.engine.results import Results, Session


@dataclass(frozen=True)
class Occasion:
    event: Event
    settings: Settings  # as the files stand now, for the event's project
    deadline: float  # on the wall clock
    is_under_run: bool  # the agent was started by `scrimp run`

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
        )
        return Session(run=run, id=event.session, subagent=event.subagent, model=event.model)


Handler = Callable[[Occasion], Reply | None]
Handlers = Mapping[EventKind, Sequence[Handler]]


def all_handlers(engine: Engine) -> Handlers:
    """Each runs in turn, whether or not another has failed, and their replies are joined."""
    codec = _Codec(Results(engine.parts))
    return {
        EventKind.PROMPT: [codec.note_prompt],
        EventKind.TOOL_RESULT: [codec.shorten],
    }


class _Codec:
    def __init__(self, results: Results) -> None:
        self._results = results

    def note_prompt(self, occasion: Occasion) -> None:
        self._results.note_prompt(occasion.session, occasion.event.text)

    def shorten(self, occasion: Occasion) -> Reply | None:
        if occasion.is_under_run:  # the proxy sees the whole conversation, and may have been told to observe
            return None
        event = occasion.event
        shown = self._results.shorten(
            occasion.session,
            ToolCall(event.call_id, event.tool, event.arguments),
            ToolResult(event.call_id, event.text, is_error=event.is_error),
            is_renumbered=event.is_renumbered,
            deadline=occasion.deadline,
        )
        return Reply(shown=shown or "")
