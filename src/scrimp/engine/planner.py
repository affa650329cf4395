"""What a feature may offer, and how the engine chooses among the offers."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from scrimp.core.decisions import Prediction
from scrimp.core.features import Feature
from scrimp.engine.history import Entry


class Reason(StrEnum):
    """Why a proposal was taken or not, as the record of decisions gives it."""

    PAYS = "pays"
    FITS_BUDGET = "fits_budget"  # it does not pay, but the budget called for it
    OWED = "owed"  # an earlier edit calls for it
    DOES_NOT_PAY = "does_not_pay"
    NOT_SMALLER = "not_smaller"
    NOTHING_TO_CUT = "nothing_to_cut"
    WANTED_WHOLE = "wanted_whole"  # the model reads it to copy it, or has asked for it again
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
    note: str = ""  # text to add after a turn's words


@dataclass(frozen=True, slots=True)
class Option:
    """One way to edit an entry, with what it is expected to save."""

    name: str
    saved_tokens: int  # an estimate, until it is worked out
    value: float  # expected dollars, net of its risk; it is taken only if that is above 0
    build_edit: Callable[[], Edit | None]  # None where it turns out to save nothing
    risk: float = 0.0
    features: Mapping[str, float] = field(default_factory=dict)
    predictions: Sequence[Prediction] = ()


@dataclass(frozen=True, slots=True)
class Proposal:
    """A feature's options for one entry, of which at most one is taken. With none, `reason` says why."""

    feature: Feature
    entry: Entry  # whose pin would carry it
    options: Sequence[Option] = ()
    reason: Reason = Reason.NOTHING_TO_CUT
    facts: Mapping[str, Any] = field(default_factory=dict)  # of the pin, whatever is decided
    decider: str = "rules"
    version: str = "1"
    latency_ms: float = 0.0
    needs: Sequence[bytes] = ()  # keys of earlier text that its options point at
    is_required: bool = False  # its one option finishes an earlier edit, so it goes even with the feature off


@dataclass(frozen=True, slots=True)
class Plan:
    """The option that was chosen of each proposal."""

    proposals: Sequence[Proposal]
    choices: Sequence[Option | None]  # one for each proposal
    token_price: float = 0.0  # dollars that the budget made a token worth: what beat each cut
    fits: bool = True


def choose(proposals: Sequence[Proposal], excess_tokens: int | None = None) -> Plan:
    """Take the best option of each proposal that pays, and then more until the prompt fits its budget.

    `excess_tokens` is how far the untouched prompt is over that budget; it may be negative.
    What no proposal offers to cut is the protected set. If that alone is over the budget, cutting
    harder would lose text and still not fit, so the budget then cuts nothing.
    """
    choices = [best_option(proposal) for proposal in proposals]
    if excess_tokens is None or _saved(choices) >= excess_tokens:
        return Plan(proposals, choices)
    if most_saved(proposals) < excess_tokens:
        return Plan(proposals, choices, fits=False)
    price = 0.0
    while (missing := excess_tokens - _saved(choices)) > 0:
        price, _, at, option = min(
            (_loss_per_token(choices[at], other, missing), number, at, other)
            for at, proposal in enumerate(proposals)
            for number, other in enumerate((None, *proposal.options), at * 1000)
            if _saved([other]) > _saved([choices[at]])
        )
        choices[at] = option
    return Plan(proposals, choices, price)


def most_saved(proposals: Sequence[Proposal]) -> int:
    """Return the tokens that the deepest options would save together. All else is the protected set."""
    return sum(max([0, *(option.saved_tokens for option in proposal.options)]) for proposal in proposals)


def next_to_go(
    proposals: Sequence[Proposal], choices: Sequence[Option | None], apart_from: int
) -> int | None:
    """The proposal that a tighter budget would cut next: the weakest of those that held their tokens."""
    losses = [
        (_loss_per_token(choices[at], other, sys.maxsize), at)
        for at, proposal in enumerate(proposals)
        for other in (None, *proposal.options)
        if at != apart_from and _saved([other]) > _saved([choices[at]])
    ]
    return min(losses)[1] if losses else None


def best_option(proposal: Proposal) -> Option | None:
    """Return the option that would be taken with no budget, if any."""
    best = max(proposal.options, key=lambda option: option.value, default=None)
    return best if best and (best.value > 0 or proposal.is_required) else None


def _saved(choices: Sequence[Option | None]) -> int:
    return sum(option.saved_tokens for option in choices if option)


def _loss_per_token(now: Option | None, other: Option | None, missing: int) -> float:
    """Tokens saved beyond those still missing earn nothing."""
    loss = (now.value if now else 0) - (other.value if other else 0)
    return loss / min(missing, _saved([other]) - _saved([now]))
