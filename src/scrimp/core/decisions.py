"""The one record that codecs, slots, the router, the gates and the judge all write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import msgspec


class Outcome(StrEnum):
    APPLIED = "applied"
    OBSERVED = "observed"  # it would have acted, had the feature been applied
    DECLINED = "declined"
    FELL_BACK = "fell_back"


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """Where a decision is made: for whom, in which thread, and when."""

    user: str
    agent: str
    thread: str
    at: float
    exchange: str = ""  # the id of the request, where there is one


class Prediction(msgspec.Struct, frozen=True, omit_defaults=True):
    """One forecast that a choice rests on, such as that a text will not be needed. Learning settles it."""

    subject: str
    features: dict[str, float] = {}  # empty where they are the decision's own
    saved_tokens: int = 0
    risked_tokens: int = 0  # that a recovery would bring back
    gain: float = 0.0  # dollars, as the slot priced them: for sure, and if the text is needed
    loss: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """Holds no prompt text: `subject` points at what was decided on, and features are measures."""

    kind: str
    choice: str
    outcome: Outcome
    reason: StrEnum  # each kind declares its own closed set
    decider: str
    version: str = "1"
    agent: str = ""
    thread: str = ""
    turn: int = 0
    subject: str = ""
    features: Mapping[str, float | str] = field(default_factory=dict)
    options: Mapping[str, float] = field(default_factory=dict)
    confidence: float | None = None
    expected_usd: float | None = None
    latency_ms: float = 0.0
    predictions: Sequence[Prediction] = ()
