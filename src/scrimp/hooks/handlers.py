"""Who answers each kind of event. A handler blocks, runs in a thread, and knows no host's format."""

from __future__ import annotations

from scrimp.core.conversation import ToolCall, ToolResult
from scrimp.core.hooks import EventKind, Reply
from scrimp.engine.engine import Engine
from scrimp.engine.results import Results
from scrimp.hooks.gate_handlers import gate_handlers
from scrimp.hooks.occasion import Handlers, Occasion


def all_handlers(engine: Engine) -> Handlers:
    """Each runs in turn, whether or not another has failed, and their replies are joined."""
    codec = _Codec(Results(engine.parts))
    own: Handlers = {EventKind.PROMPT: [codec.note_prompt], EventKind.TOOL_RESULT: [codec.shorten]}
    gates = gate_handlers(engine.parts)
    return {kind: [*own.get(kind, ()), *gates.get(kind, ())] for kind in EventKind}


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
