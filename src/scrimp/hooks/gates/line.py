"""The line at the end of a turn: what the gates did, what they would have done, and what the judge said."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scrimp.core.decisions import Decision, Outcome

_MAX_ANSWERS = 3
_DEEDS = {
    ("health", "start"): "started the judge",
    ("guard", "warn"): "questioned a command",
    ("guard", "block"): "blocked a command",
    ("delegation", "cheaper"): "given a sub-task to a cheaper agent",
    ("failure", "raise_effort"): "flagged a loop (a higher effort may help)",
    ("failure", ""): "advised on a repeated error",
    ("finish", "continue"): "sent the agent back to the tests",
    ("compaction", "keep"): "kept the working set",
    ("notes", "name"): "named project notes",
    ("focus", "focus_first"): "asked for focused tests first",
}


class Said(NamedTuple):
    """One answer of the judge. `choice` is empty where it abstained."""

    key: str
    choice: str
    confidence: float


def line_of(decisions: Sequence[Decision], answers: Sequence[Said]) -> str:
    """Empty where there is nothing to tell."""
    parts = {
        "has": _deeds(one for one in decisions if one.outcome is Outcome.APPLIED),
        "would have": _deeds(one for one in decisions if one.outcome is Outcome.OBSERVED),
        "answered": _answers(answers),
    }
    told = "; ".join(f"{verb} {what}" for verb, what in parts.items() if what)
    return told and f"scrimp {told}"


def _deeds(decisions: Iterable[Decision]) -> str:
    deeds = Counter(_DEEDS.get((one.kind, one.choice)) or _DEEDS[one.kind, ""] for one in decisions)
    return ", ".join(deed if count == 1 else f"{deed} ({count} times)" for deed, count in deeds.items())


def _answers(answers: Sequence[Said]) -> str:
    told = [
        f"{one.key}: {one.choice} ({one.confidence:.2f})" if one.choice else f"{one.key}: no idea"
        for one in answers[:_MAX_ANSWERS]
    ]
    return ", ".join(told) + (f" and {len(answers) - len(told)} more" if len(answers) > len(told) else "")
