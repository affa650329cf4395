"""Answer the model's call for deferred tools, and book what a search has loaded."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from scrimp.core.conversation import Role
from scrimp.core.features import Feature
from scrimp.core.pins import GatePin
from scrimp.engine.context import View
from scrimp.engine.history import Site
from scrimp.engine.planner import Edit, Option, Proposal, Reason
from scrimp.features.relevance import Relevance
from scrimp.providers.json_spans import Splice, span_in_message
from scrimp.providers.tools import Tool, references_to

_MOST_FOUND = 5
_NEAR_THE_BEST = 0.8
_NAME = re.compile(r"[\w.-]*\w")
_REFERENCE = re.compile(rb'"tool_name":\s*"([\w.-]+)"')  # inside a JSON string the quotes would be escaped
_STRING_RESULT = 3  # steps in the path to a result that is one string


def loads(view: View, gate: GatePin, deferred: Sequence[Tool], relevance: Relevance) -> Iterator[Proposal]:
    """A load counts as a recovery: a step, and text that we had withheld."""
    if not gate.loader:
        if view.fresh_sites and (searched := _searched(view, deferred)):
            facts = {"recovered_tokens": sum(tool.tokens for tool in searched)}
            yield Proposal(Feature.TOOL_GATE, view.fresh_sites[0], reason=Reason.RECOVERY_OUTPUT, facts=facts)
        return
    for site in view.fresh_sites:
        if site.call and site.call.name == gate.loader and _can_hold_references(site):
            yield _answer(site, view, _found(" ".join(site.call.strings), deferred, relevance))


def replay_loads(view: View, deferred: frozenset[str]) -> Iterator[Splice]:
    """The provider refuses a reference to a tool that the client has since dropped."""
    for site in view.history.loads:
        names = [name for name in site.pin.loaded if name in deferred] if site.pin else []
        if names and site.shown is None:
            span = span_in_message(view.conversation, site.index, site.result.path[:_STRING_RESULT])
            yield Splice(*span, references_to(names))


def _can_hold_references(site: Site) -> bool:
    return not site.result.is_error and len(site.result.path) == _STRING_RESULT


def _answer(site: Site, view: View, found: Sequence[Tool]) -> Proposal:
    if not found:
        return Proposal(Feature.TOOL_GATE, site, reason=Reason.UNSURE)
    tokens = sum(tool.tokens for tool in found)
    edit = Edit(0, {"loaded": tuple(tool.name for tool in found), "recovered_tokens": tokens})
    cost = view.economics.recovery(tokens)
    load = Option(f"load {len(found)}", 0, -cost, lambda: edit, features={"tokens": tokens})
    return Proposal(Feature.TOOL_GATE, site, [load], is_owed=True)


def _found(query: str, deferred: Sequence[Tool], relevance: Relevance) -> list[Tool]:
    words = set(_NAME.findall(query))
    if named := [tool for tool in deferred if tool.name in words]:
        return named
    scores = dict(zip(deferred, relevance.scores(query, [tool.summary for tool in deferred]), strict=True))
    best = sorted(deferred, key=scores.__getitem__, reverse=True)[:_MOST_FOUND]
    return [tool for tool in best if scores[tool] > _NEAR_THE_BEST * scores[best[0]]]


def _searched(view: View, deferred: Sequence[Tool]) -> list[Tool]:
    reply = view.conversation.messages[view.conversation.answered - 1]
    names = set(_REFERENCE.findall(reply.raw)) if reply.role is Role.ASSISTANT else set()
    return [tool for tool in deferred if tool.name.encode(errors="replace") in names] if names else []
