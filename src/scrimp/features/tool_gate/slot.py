"""Decide on a thread's first request which tools to hide, and hide the same ones ever after."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from scrimp.core.conversation import Field
from scrimp.core.features import Feature
from scrimp.core.linear import LinearModel
from scrimp.core.pins import GatePin
from scrimp.core.runs import PREVIEW_AGENT
from scrimp.engine.context import RequestContext
from scrimp.engine.history import TurnEntry
from scrimp.engine.planner import Proposal, Reason
from scrimp.engine.slot import Changes
from scrimp.features.relevance import Relevance
from scrimp.features.tool_gate.chances import BY_RULES, ToolUses, is_core, matches, measured
from scrimp.features.tool_gate.loading import loads, replay_loads
from scrimp.features.tool_gate.means import Means, means_of
from scrimp.features.tool_gate.offers import offers, tokens_saved
from scrimp.providers.appending import note_after
from scrimp.providers.json_spans import Splice
from scrimp.providers.tools import Tool, tools_in, with_deferred, with_removed


@dataclass(frozen=True, slots=True)
class _Gated:
    """A request's tools, under its thread's gate."""

    raw: bytes
    saved_tokens: int
    deferred: Sequence[Tool] = ()
    names: frozenset[str] = frozenset()


class ToolGateSlot:
    feature = Feature.TOOL_GATE

    def __init__(
        self,
        relevance: Relevance,
        uses: ToolUses,
        judged: Relevance | None = None,
        risk: LinearModel = BY_RULES,
    ) -> None:
        """`judged` may be slow or start a process, so it is asked only about a gate that will be applied."""
        self.relevance, self.uses, self.judged, self.risk = relevance, uses, judged or relevance, risk

    def propose(self, context: RequestContext) -> Iterator[Proposal]:
        self._note_uses(context)
        opening = _opening_turns(context)
        if standing := _standing(context):
            _, gate, gated = standing
            yield from loads(context, gate, gated.deferred, self.relevance)
        elif (
            opening
            and context.new_entries[0].step == 0
            and not any(turn.pin and turn.pin.gate for turn in opening)
        ):
            preamble = context.conversation.preamble
            is_fresh = opening[-1] in context.new_entries and not (
                preamble.previous_response or preamble.is_thread
            )
            if is_fresh and (tools := tools_in(preamble.tools)):
                yield self._offer(context, opening[-1], tools)

    def replay(self, context: RequestContext, changes: Changes) -> None:
        if not (standing := _standing(context)):
            return
        turn, gate, gated = standing
        conversation = context.conversation
        at = conversation.field_offsets["tools"]
        changes.splices.append(Splice(at, at + len(conversation.fields["tools"].raw), gated.raw))
        changes.hidden_tool_tokens = gated.saved_tokens
        if gate.deferred:
            changes.splices += note_after(context.dialect, conversation, turn.index, gate.note)
            changes.splices += replay_loads(context, gated.names)
            changes.betas.append(gate.beta)

    def _offer(self, context: RequestContext, turn: TurnEntry, tools: Sequence[Tool]) -> Proposal:
        started, means = time.perf_counter(), means_of(context, tools)
        allowed = tools
        if means is Means.REMOVAL:
            allowed = [tool for tool in tools if matches(tool.name, context.settings.tool_gate.removable)]
            if not allowed:
                return Proposal(self.feature, turn, reason=Reason.UNSUPPORTED)
        relevance = self.judged if self.feature in context.applied else self.relevance
        free = measured(context, allowed, self.uses.recent(context.run.user, context.at), relevance)
        # Where every tool could go, the first stays: a provider wants one that is loaded.
        if all(tool in free or tool.definition.get("defer_loading") for tool in tools) and free:
            del free[next(iter(free))]
        options = list(offers(context, tools, means, free, self.risk))
        took = 1000 * (time.perf_counter() - started)
        return Proposal(
            self.feature, turn, options, decider=relevance.name, version=self.risk.version, latency_ms=took
        )

    def _note_uses(self, context: RequestContext) -> None:
        called = {
            entry.call.name for entry in context.new_results if entry.call and not is_core(entry.call.name)
        }
        if called and context.client.agent != PREVIEW_AGENT:
            self.uses.note(context.run.user, called, context.at)


def _opening_turns(context: RequestContext) -> list[TurnEntry]:
    return list(takewhile(lambda turn: turn.step == 0, context.history.turns))


def _standing(context: RequestContext) -> tuple[TurnEntry, GatePin, _Gated] | None:
    """Another agent, or a model with no tool search, may meet the pin through the same opening words."""
    preamble = context.conversation.preamble
    for turn in _opening_turns(context) if preamble.tools else ():
        if (gate := turn.pin and turn.pin.gate) and gate.agent == context.client.agent and preamble.tools:
            can_defer = preamble.model == gate.model or context.own_profile.has_tool_search
            # A thread fixes its betas, and its later requests do not show us the pin.
            if preamble.is_thread or (
                gate.deferred and not (can_defer and context.dialect.name == "anthropic")
            ):
                return None
            gated = _gated(preamble.tools, gate)
            return (turn, gate, gated) if gated else None
    return None


@lru_cache(maxsize=16)
def _gated(field: Field, gate: GatePin) -> _Gated | None:
    """None where the client's own changes have left no way back to a deferred tool."""
    tools, pinned = tools_in(field), frozenset(gate.removed or gate.deferred)
    hidden = [tool for tool in tools if tool.is_plain and tool.name in pinned]
    names, saved = frozenset(tool.name for tool in hidden), tokens_saved(gate, hidden)
    if gate.removed:
        return _Gated(with_removed(field, names), saved)
    if not tools or (gate.loader and not any(tool.name == gate.loader for tool in tools)):
        return None
    return _Gated(with_deferred(field, names, gate.search), saved, hidden, names)
