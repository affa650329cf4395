"""One request or decision in detail, for `scrimp show`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from scrimp.core.conversation import Conversation, Field, ToolResult
from scrimp.core.exchanges import Exchange
from scrimp.core.features import Feature
from scrimp.core.references import ref_from_hash
from scrimp.core.text import to_bytes
from scrimp.features.route.choice import EXPLANATIONS
from scrimp.reports.text import Figure, Section, dollars, percent
from scrimp.store.decisions import StoredDecision

_ROUTERS_RULES = {why.value: words for why, words in EXPLANATIONS.items()}


class PromptPart(Struct, omit_defaults=True):
    """A part of the prompt. Tokens are estimated."""

    name: str
    agent_tokens: int
    model_tokens: int


class ShortenedResult(PromptPart, kw_only=True):
    """A tool result that the model saw in another form than the agent sent."""

    ref: str
    decision: StoredDecision | None
    agent_sent: str
    model_saw: str


def compare_prompts(
    received: Conversation, sent: Conversation, why: Callable[[str], StoredDecision | None]
) -> list[PromptPart]:
    """Split both prompts into parts that add up to the whole. `why` finds the decision about a reference."""
    before, after = received.preamble, sent.preamble
    parts = [
        PromptPart("system prompt", _tokens(before.system), _tokens(after.system)),
        PromptPart("tool definitions", _tokens(before.tools), _tokens(after.tools)),
        *_cuts(received, sent, why),
    ]
    rest = PromptPart(
        "other messages",
        received.tokens - sum(part.agent_tokens for part in parts),
        sent.tokens - sum(part.model_tokens for part in parts),
    )
    return [part for part in (*parts, rest) if part.agent_tokens or part.model_tokens]


def _cuts(
    received: Conversation, sent: Conversation, why: Callable[[str], StoredDecision | None]
) -> Iterator[ShortenedResult]:
    shown = {place: result for place, _, result in _results(sent)}
    tools = {call.id: call.name for message in received.messages for call in message.calls}
    for place, number, original in _results(received):
        if (seen := shown.get(place, original)).text != original.text:
            ref = ref_from_hash(to_bytes(original.text))
            name = f"message {number}, {original.tool or tools.get(original.call_id) or 'tool'} result"
            texts = {"agent_sent": original.text, "model_saw": seen.text}
            yield ShortenedResult(name, original.tokens, seen.tokens, ref=ref, decision=why(ref), **texts)


def _results(conversation: Conversation) -> Iterator[tuple[tuple[str, int], int, ToolResult]]:
    """Yield each result, with a key that an added message does not change, and its message's number."""
    seen: Counter[str] = Counter()
    for number, message in enumerate(conversation.messages, 1):
        for result in message.results:
            seen[result.call_id] += 1
            yield (result.call_id, seen[result.call_id]), number, result


def _tokens(field: Field | None) -> int:
    return field.tokens if field else 0


def decision_row(decision: StoredDecision) -> Figure:
    return Figure(f"{decision.id}  {decision.kind}: {decision.choice}", _verdict(decision))


def decision_sections(decision: StoredDecision) -> list[Section]:
    facts = {
        "time": _clock(decision.at),
        "agent": decision.agent,
        "request": decision.exchange,
        "subject": decision.subject,
        "choice": decision.choice,
        "outcome": _verdict(decision),
        "confidence": "" if decision.confidence is None else percent(decision.confidence),
        "expected saving": "" if decision.expected_usd is None else dollars(decision.expected_usd),
        "decided by": f"{decision.decider}, version {decision.version}",
        "took": f"{decision.latency_ms:,.1f} ms",
    }
    rule = _ROUTERS_RULES.get(decision.reason) if decision.kind == Feature.ROUTE else None
    notes = [f"Why: {rule}."] if rule else []
    sections = [
        Section("decision", f"Decision {decision.id}: {decision.kind}", _rows(facts), notes),
        Section("options", "Options, with their scores", _rows(decision.options)),
        Section("features", "What it was based on", _rows(decision.features)),
    ]
    return [section for section in sections if section.rows]


def request_sections(exchange: Exchange, decisions: Sequence[StoredDecision]) -> list[Section]:
    usage = exchange.usage
    facts = {
        "time": _clock(exchange.at),
        "agent": exchange.agent,
        "model": exchange.model,
        "kind": f"{exchange.kind}, step {exchange.step + 1}",
        "status": str(exchange.status),
        "holdout": _words(exchange.arm),
        "fault": _words(exchange.fault),
        "cache miss": ", ".join(filter(None, (_words(exchange.miss), exchange.miss_place))),
        "time to decide": f"{exchange.engine_ms:,.1f} ms",
    }
    billed = {
        "uncached input": usage.uncached,
        "cache read": usage.cache_read,
        "cache write": usage.cache_write,
        "output": usage.output,
        "total tokens": usage.prompt + usage.output,
        "cost": dollars(exchange.cost_usd),
    }
    saved = exchange.saved_usd | ({"recoveries": -exchange.recovery_usd} if exchange.recoveries else {})
    sections = [
        Section("request", f"Request {exchange.id}", _rows(facts)),
        Section("billed", "Billed", _rows(billed)),
        Section("saved", "Saved, estimated", _money_rows(saved)),
        Section("potential", "Could also save, estimated", _money_rows(exchange.potential_usd)),
        Section("held_out", "Cost of holding it out, estimated", _money_rows(exchange.held_out_usd)),
        Section("decisions", "Decisions", list(map(decision_row, decisions))),
    ]
    return [section for section in sections if section.rows]


def prompt_section(parts: Sequence[PromptPart] | None) -> Section:
    if parts is None:
        note = "It was not stored. To see a prompt beside its cuts, start the proxy with `--store-bodies`."
        return Section("prompt", "Prompt", notes=[note])
    if not parts:
        return Section(
            "prompt", "Prompt", notes=["It was stored, but is not a request that scrimp can read."]
        )
    total = PromptPart("total", sum(p.agent_tokens for p in parts), sum(p.model_tokens for p in parts))
    rows = [Figure(one.name, f"{one.agent_tokens:,} -> {one.model_tokens:>7,}") for one in (*parts, total)]
    return Section("prompt", "Estimated tokens: the agent sent -> the model saw", rows)


def cut_heading(cut: ShortenedResult) -> str:
    why = (
        f"{cut.decision.choice}, {_words(cut.decision.reason)} (decision {cut.decision.id})"
        if cut.decision
        else "compacted"
    )
    return f"{cut.ref}  {cut.name}: {why}"


def _verdict(decision: StoredDecision) -> str:
    return f"{_words(decision.outcome)}, {_words(decision.reason)}"


def _money_rows(amounts: dict[str, float]) -> list[Figure]:
    if not any(amounts.values()):
        return []
    # Six places, so that the rows add up as printed.
    shown = {name: round(amount, 6) for name, amount in amounts.items() if amount}
    return [
        Figure(name, dollars(amount, 6)) for name, amount in (*shown.items(), ("total", sum(shown.values())))
    ]


def _rows(facts: Mapping[str, object]) -> list[Figure]:
    return [Figure(name, _figure(value)) for name, value in facts.items() if value != ""]


def _figure(value: object) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)


def _words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def _clock(at: float) -> str:
    return datetime.fromtimestamp(at).isoformat(" ", "seconds")
