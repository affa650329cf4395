"""Price the hiding of each tool, and offer a few depths: those that pay, then more and more."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from scrimp.core.decisions import Prediction
from scrimp.core.linear import LinearModel
from scrimp.core.pins import GatePin
from scrimp.core.references import ref_from_hash
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.engine.context import RequestContext
from scrimp.engine.history import tool_subject
from scrimp.engine.planner import Edit, Option
from scrimp.features.tool_gate.chances import Measures
from scrimp.features.tool_gate.loading import LoadingMethod, loader_in
from scrimp.providers.tools import Tool

_SMALLEST_SAVING = 500  # tokens
_SEARCH_TOKENS = 500  # what the provider adds for its search tool
_GROWTH_TOKENS = 50_000  # of the prompt, by the time that a tool is wanted
_STEPS_LOST_TO_A_MISSING_TOOL = 5
# Threads with the same tools share a cached prefix, and one whose tools differ must write its own.
_WOULD_HAVE_SHARED = 0.3
_DEEPER = (0, 1 / 3, 2 / 3, 1)  # shares of the tools that do not pay


class _Priced(NamedTuple):
    tool: Tool
    chance: float
    value: float
    prediction: Prediction


def offers(
    context: RequestContext,
    tools: Sequence[Tool],
    method: LoadingMethod,
    free: Mapping[Tool, Measures],
    risk: LinearModel,
) -> Iterator[Option]:
    priced = [
        _priced(context, tool, method, measures, risk.chance(measures)) for tool, measures in free.items()
    ]
    priced.sort(key=lambda one: -one.value / one.tool.tokens)
    paying = sum(one.value > 0 for one in priced)
    for count in dict.fromkeys(paying + math.ceil(share * (len(priced) - paying)) for share in _DEEPER):
        if option := _option(context, tools, method, priced[:count]):
            yield option


def tokens_saved(gate: GatePin, hidden: Sequence[Tool]) -> int:
    added = estimate_tokens(gate.note) + _SEARCH_TOKENS * bool(gate.search)
    return sum(tool.tokens for tool in hidden) - added


def _priced(
    context: RequestContext, tool: Tool, method: LoadingMethod, measures: Measures, chance: float
) -> _Priced:
    costs = context.costs
    growth = costs.read * _GROWTH_TOKENS
    if method is LoadingMethod.REMOVAL:
        loss = _STEPS_LOST_TO_A_MISSING_TOOL * (costs.recovery(0) + growth)
    else:
        loss = costs.recovery(tool.tokens) + growth
    subject, gain = tool_subject(context.history.turns[-1], tool.name), tool.tokens * costs.lifetime_cost
    return _Priced(
        tool,
        chance,
        gain - chance * loss,
        Prediction(subject, measures, tool.tokens, tool.tokens, gain, loss),
    )


def _option(
    context: RequestContext, tools: Sequence[Tool], method: LoadingMethod, chosen: Sequence[_Priced]
) -> Option | None:
    hidden = sorted((one.tool for one in chosen), key=lambda tool: tool.start)
    gate, costs = _gate(context, tools, method, hidden), context.costs
    saved, added = tokens_saved(gate, hidden), -tokens_saved(gate, ())
    if saved < _SMALLEST_SAVING:
        return None
    unshared = _WOULD_HAVE_SHARED * max(0, context.conversation.fixed_tokens - saved)
    value = sum(one.value for one in chosen) - added * costs.lifetime_cost
    value -= unshared * (costs.write - costs.read)
    name = f"{'remove' if method is LoadingMethod.REMOVAL else 'defer'} {len(hidden)} of {len(tools)} tools"
    risk = 1 - math.prod(1 - one.chance for one in chosen)
    features = {"tools": len(tools), "hidden": len(hidden), f"by_{method}": 1}
    return Option(
        name,
        saved,
        value,
        partial(_edit, gate, hidden, saved),
        risk,
        features,
        [one.prediction for one in chosen],
    )


def _gate(
    context: RequestContext, tools: Sequence[Tool], method: LoadingMethod, hidden: Sequence[Tool]
) -> GatePin:
    names = tuple(tool.name for tool in hidden)
    agent, model = context.client.agent, context.conversation.preamble.model
    if method is LoadingMethod.REMOVAL:
        return GatePin(agent, model, removed=names)
    loader = loader_in(tools) if method is LoadingMethod.LOADER else ""
    how = f"call {loader} with its name" if loader else "find it with the tool search"
    note = (
        f"<system-reminder>\nThese tools are available, but not loaded. To use one, first {how}.\n"
        f"{', '.join(names)}\n</system-reminder>"
    )
    search = context.dialect.search_tool if method is LoadingMethod.SEARCH else b""
    return GatePin(
        agent,
        model,
        deferred=names,
        search=search,
        loader=loader,
        note=note,
        beta=context.dialect.search_beta,
    )


def _edit(gate: GatePin, hidden: Sequence[Tool], saved: int) -> Edit:
    """The definitions are kept one to a line, so that `scrimp expand --grep` finds a tool."""
    original = "".join(json.dumps(tool.definition) + "\n" for tool in hidden)
    ref = ref_from_hash(to_bytes(original))
    return Edit(saved, {"gate": gate, "ref": ref}, {}, {ref: original}, ref)
