"""What the guard answers."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from scrimp.core.decisions import Decision, Outcome

WARN_AT = 0.6
BLOCK_AT = 0.85
DOUBT = 0.7  # the score of anything that the guard suspects but cannot show


class Level(StrEnum):
    ALLOW = "allow"
    WARN = "warn"
    BLOCK = "block"


class Basis(StrEnum):
    """The closed set of reasons in the guard's decision records."""

    NO_MATCH = "no_match"
    RULE = "rule"
    OWN_RULE = "own_rule"
    WORDING = "wording"
    ALLOWED = "allowed"
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` ranks harm from 0 to 1; it is not a probability. `reason` never quotes the command."""

    score: float
    rule: str
    reason: str
    basis: Basis = Basis.RULE

    @property
    def level(self) -> Level:
        if self.score >= BLOCK_AT:
            return Level.BLOCK
        return Level.WARN if self.score >= WARN_AT else Level.ALLOW

    def decision(
        self,
        *,
        applied: bool,
        agent: str = "",
        thread: str = "",
        turn: int = 0,
        subject: str = "",
        latency_ms: float = 0.0,
    ) -> Decision:
        """`applied` says whether the caller acts on verdicts. `subject` is a pointer, such as a call id."""
        acted = Outcome.APPLIED if applied else Outcome.OBSERVED
        return Decision(
            kind="guard",
            choice=self.level.value,
            outcome=Outcome.DECLINED if self.level is Level.ALLOW else acted,
            reason=self.basis,
            decider="rules",
            agent=agent,
            thread=thread,
            turn=turn,
            subject=subject,
            features={"rule": self.rule, "score": self.score},
            latency_ms=latency_ms,
        )


NOTHING_FOUND = Verdict(0.0, "", "nothing destructive found", Basis.NO_MATCH)


def unreadable(rule: str, reason: str) -> Verdict:
    return Verdict(DOUBT, f"unreadable.{rule}", reason, Basis.UNREADABLE)
