"""What a slot offers to the compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from scrimp.core.decisions import Bet
from scrimp.core.features import Feature
from scrimp.slots.history import Place


class Reason(StrEnum):
    PAYS = "pays"
    FITS_BUDGET = "fits_budget"  # it does not pay, but the budget called for it
    OWED = "owed"  # an earlier edit calls for it
    DOES_NOT_PAY = "does_not_pay"
    NOT_SMALLER = "not_smaller"
    NOTHING_TO_CUT = "nothing_to_cut"
    SHORT = "short"
    TOO_LARGE = "too_large"
    RECOVERY_OUTPUT = "recovery_output"
    INSTRUCTIONS = "instructions"
    EXCLUDED = "excluded"
    SECRET = "secret"  # shortening it would store it
    ALREADY_SHORTENED = "already_shortened"
    ALREADY_KNOWN = "already_known"
    UNKNOWN_CALL = "unknown_call"
    NO_RECOVERY_ROUTE = "no_recovery_route"
    BINDS_THINKING = "binds_thinking"
    UNSUPPORTED = "unsupported"  # by this model, provider or agent
    USER_CHOSE = "user_chose"
    UNSURE = "unsure"
    DEADLINE = "deadline"
    CODEC_FAILED = "codec_failed"
    CODEC_SWITCHED_OFF = "codec_switched_off"
    SLOT_FAILED = "slot_failed"
    STORE_UNAVAILABLE = "store_unavailable"


@dataclass(frozen=True, slots=True)
class Edit:
    """An option, worked out in full."""

    saved_tokens: int  # negative where it adds text
    fields: Mapping[str, Any]  # of the pin, when applied
    observed_fields: Mapping[str, Any] = field(default_factory=dict)
    originals: Mapping[str, str] = field(default_factory=dict)  # by ref; stored before anything is sent
    subject: str = ""  # for the record: a ref, if it has one


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    saved_tokens: int  # an estimate, until it is worked out
    value: float  # expected dollars, net of its risk
    work_out: Callable[[], Edit | None]  # None where it turns out to save nothing
    risk: float = 0.0
    features: Mapping[str, float] = field(default_factory=dict)
    bets: Sequence[Bet] = ()


@dataclass(frozen=True, slots=True)
class Proposal:
    """At most one option is taken. With none, it records why there is nothing to offer."""

    feature: Feature
    place: Place  # whose pin would carry it
    options: Sequence[Option] = ()
    reason: Reason = Reason.NOTHING_TO_CUT
    facts: Mapping[str, Any] = field(default_factory=dict)  # of the pin, whatever is decided
    decider: str = "rules"
    version: str = "1"
    latency_ms: float = 0.0
    needs: Sequence[bytes] = ()  # keys of earlier text that its options point at
    is_owed: bool = False  # an earlier edit calls for its one option, whatever it costs, applied or not
