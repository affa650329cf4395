"""Decide on a thread's first request which tools to hide, and hide the same ones ever after."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from scrimp.core.conversation import Field
from scrimp.core.features import Feature
from scrimp.core.linear import RiskModel
from scrimp.core.pins import GatePin
from scrimp.core.runs import PREVIEW_AGENT
from scrimp.engine.context import View
from scrimp.engine.history import Turn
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
        risk: RiskModel = BY_RULES,
    ) -> None:
        """`judged` may be slow or start a process, so it is asked only about a gate that will be applied."""
        self.relevance, self.uses, self.judged, self.risk = relevance, uses, judged or relevance, risk

    def propose(self, view: View) -> Iterator[Proposal]:
        self._note_uses(view)
        opening = _opening_turns(view)
        if standing := _standing(view):
            _, gate, gated = standing
            yield from loads(view, gate, gated.deferred, self.relevance)
        elif opening and view.fresh[0].step == 0 and not any(turn.pin and turn.pin.gate for turn in opening):
            preamble = view.conversation.preamble
            is_fresh = opening[-1] in view.fresh and not (preamble.previous_response or preamble.is_thread)
            if is_fresh and (tools := tools_in(preamble.tools)):
                yield self._offer(view, opening[-1], tools)

    def replay(self, view: View, changes: Changes) -> None:
        if not (standing := _standing(view)):
            return
        turn, gate, gated = standing
        conversation = view.conversation
        at = conversation.field_offsets["tools"]
        changes.splices.append(Splice(at, at + len(conversation.fields["tools"].raw), gated.raw))
        changes.hidden_tool_tokens = gated.saved_tokens
        if gate.deferred:
            changes.splices += note_after(view.dialect, conversation, turn.index, gate.note)
            changes.splices += replay_loads(view, gated.names)
            changes.betas.append(gate.beta)

    def _offer(self, view: View, turn: Turn, tools: Sequence[Tool]) -> Proposal:
        started, means = time.perf_counter(), means_of(view, tools)
        allowed = tools
        if means is Means.REMOVAL:
            allowed = [tool for tool in tools if matches(tool.name, view.settings.tool_gate.removable)]
            if not allowed:
                return Proposal(self.feature, turn, reason=Reason.UNSUPPORTED)
        relevance = self.judged if self.feature in view.applied else self.relevance
        free = measured(view, allowed, self.uses.recent(view.run.user, view.at), relevance)
        # Where every tool could go, the first stays: a provider wants one that is loaded.
        if all(tool in free or tool.definition.get("defer_loading") for tool in tools) and free:
            del free[next(iter(free))]
        options = list(offers(view, tools, means, free, self.risk))
        took = 1000 * (time.perf_counter() - started)
        return Proposal(
            self.feature, turn, options, decider=relevance.name, version=self.risk.version, latency_ms=took
        )

    def _note_uses(self, view: View) -> None:
        called = {site.call.name for site in view.fresh_sites if site.call and not is_core(site.call.name)}
        if called and view.client.agent != PREVIEW_AGENT:
            self.uses.note(view.run.user, called, view.at)


def _opening_turns(view: View) -> list[Turn]:
    return list(takewhile(lambda turn: turn.step == 0, view.history.turns))


def _standing(view: View) -> tuple[Turn, GatePin, _Gated] | None:
    """Another agent, or a model with no tool search, may meet the pin through the same opening words."""
    preamble = view.conversation.preamble
    for turn in _opening_turns(view) if preamble.tools else ():
        if (gate := turn.pin and turn.pin.gate) and gate.agent == view.client.agent and preamble.tools:
            can_defer = preamble.model == gate.model or view.own_profile.has_tool_search
            # A thread fixes its betas, and its later requests do not show us the pin.
            if preamble.is_thread or (gate.deferred and not (can_defer and view.dialect.name == "anthropic")):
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
