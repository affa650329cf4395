"""One decision, or one request, in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime

from scrimp.core.exchanges import Exchange
from scrimp.core.features import Feature
from scrimp.features.route.situation import EXPLANATIONS
from scrimp.reports.cuts import Cut, Piece
from scrimp.reports.formats.document import Row, Section
from scrimp.reports.units import dollars, percent
from scrimp.store.history import Recorded

_ROUTERS_RULES = {why.value: words for why, words in EXPLANATIONS.items()}


def decision_row(decision: Recorded) -> Row:
    return Row(f"{decision.id}  {decision.kind}: {decision.choice}", _verdict(decision))


def decision_sections(decision: Recorded) -> list[Section]:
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
        Section("features", "What it went by", _rows(decision.features)),
    ]
    return [section for section in sections if section.rows]


def request_sections(exchange: Exchange, decisions: Sequence[Recorded]) -> list[Section]:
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
        Section("decisions", "Decisions", list(map(decision_row, decisions))),
    ]
    return [section for section in sections if section.rows]


def prompt_section(pieces: Sequence[Piece] | None) -> Section:
    if pieces is None:
        note = "It was not stored. To see a prompt beside its cuts, start the proxy with `--store-bodies`."
        return Section("prompt", "Prompt", notes=[note])
    if not pieces:
        return Section("prompt", "Prompt", notes=["It was stored, but is no request that scrimp can read."])
    total = Piece("total", sum(p.agent_tokens for p in pieces), sum(p.model_tokens for p in pieces))
    rows = [Row(one.name, f"{one.agent_tokens:,} -> {one.model_tokens:>7,}") for one in (*pieces, total)]
    return Section("prompt", "Estimated tokens: the agent sent -> the model saw", rows)


def cut_heading(cut: Cut) -> str:
    why = (
        f"{cut.decision.choice}, {_words(cut.decision.reason)} (decision {cut.decision.id})"
        if cut.decision
        else "compacted"
    )
    return f"{cut.ref}  {cut.name}: {why}"


def _verdict(decision: Recorded) -> str:
    return f"{_words(decision.outcome)}, {_words(decision.reason)}"


def _money_rows(amounts: dict[str, float]) -> list[Row]:
    if not any(amounts.values()):
        return []
    # Six places, so that the rows add up as printed.
    shown = {name: round(amount, 6) for name, amount in amounts.items() if amount}
    return [
        Row(name, dollars(amount, 6)) for name, amount in (*shown.items(), ("total", sum(shown.values())))
    ]


def _rows(facts: Mapping[str, object]) -> list[Row]:
    return [Row(name, _figure(value)) for name, value in facts.items() if value != ""]


def _figure(value: object) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)


def _words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def _clock(at: float) -> str:
    return datetime.fromtimestamp(at).isoformat(" ", "seconds")
