"""What learning keeps: labelled examples, and a record of each attempt to train on them."""

from enum import StrEnum
from typing import Any

import msgspec

# A predictor is a model that can be trained. Stored records and JSON output call it `slot`.
CODEC, COMPACT, TOOL_GATE, TIER = PREDICTORS = ("codec", "compact", "tool_gate", "tier")
UNNEEDED, NEEDED = RISK_LABELS = ("unneeded", "needed")


class LabelSource(StrEnum):
    """Where a label comes from."""

    PERSON = "person"
    FILE = "file"
    RECOVERED = "recovered"  # a later call names the text's reference
    READ_AGAIN = "read_again"
    QUOTED = "quoted"  # a reply holds a line or a name that stood only in that text
    NEVER_NEEDED = "never_needed"
    TOOL_CALLED = "tool_called"
    TURN_LENGTH = "turn_length"
    OVERRIDDEN = "overridden"
    WENT_UP = "went_up"
    WAVED_THROUGH = "waved_through"


class Grade(StrEnum):
    """How a decision turned out."""

    GOOD = "good"
    BAD = "bad"
    UNCERTAIN = "uncertain"


class Stake(msgspec.Struct, frozen=True):
    """Dollars that ride on withholding a text."""

    gain: float  # these two as the feature priced them
    loss: float
    saved: float  # these two over the steps that really followed
    recovery: float
    is_priced: bool = True  # else in a usual model's prices, which serve only to compare


class Example(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One labelled row to train a predictor on."""

    predictor: str = msgspec.field(name="slot")
    key: str  # equal keys are duplicates
    conversation: str  # forks share one
    label: str
    source: LabelSource
    at: float = 0.0
    subject: str = ""  # examples that share one are alternatives, of which a feature takes one at most
    features: dict[str, float] = {}
    weight: float = 1.0
    stake: Stake | None = None
    is_chosen: bool = False  # the feature took it, or would have
    decision: int | None = None
    state: Any = None  # the text that was judged; never stored


class Scores(msgspec.Struct, frozen=True, kw_only=True):
    """How well one backend answers rows that it was not fitted on."""

    rows: int
    accuracy: float
    log_loss: float
    ece: float
    acted: int  # cuts that it would make, or answers that clear the gate
    precision: float | None
    net_usd: float | None = None


class AttemptResult(StrEnum):
    """How an attempt to train ended."""

    STARTED = "started"  # and never finished, if it stays so
    PROMOTED = "promoted"
    NOT_PROMOTED = "not_promoted"
    REFUSED = "refused"


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """The record of training one predictor once."""

    at: float
    predictor: str = msgspec.field(name="slot")
    rows: int
    result: AttemptResult
    reason: str = ""
    version: str | None = None
    rival: str | None = None  # the version that was active
    scores: Scores | None = None
    rival_scores: Scores | None = None
