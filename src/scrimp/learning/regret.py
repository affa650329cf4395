"""What withholding saved, and what was paid back to fetch the text that was needed after all."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from scrimp.core.examples import CODEC, COMPACT, NEEDED, TOOL_GATE, Example
from scrimp.store.tallies import Sums

WITHHOLDING = (CODEC, COMPACT, TOOL_GATE)


class Regret(msgspec.Struct, frozen=True):
    """Estimated. Dollars are None where no price is known."""

    withheld: int  # texts and tools whose fate is known
    needed: int
    unpriced: int
    saved_usd: float | None
    paid_back_usd: float | None


def regret_of(examples: Sequence[Example]) -> Regret:
    stakes = [(one.stake, one.label == NEEDED) for one in examples if one.is_chosen and one.stake]
    priced = [(stake, was_needed) for stake, was_needed in stakes if stake.is_priced]
    is_known = bool(priced) or not stakes
    return Regret(
        withheld=len(stakes),
        needed=sum(was_needed for _, was_needed in stakes),
        unpriced=len(stakes) - len(priced),
        saved_usd=round(sum(stake.saved for stake, _ in priced), 6) if is_known else None,
        paid_back_usd=round(sum(stake.recovery for stake, was in priced if was), 6) if is_known else None,
    )


def as_booked(regret: Regret, ledger: Sums) -> Regret:
    """What was applied is in the ledger, with the rewrites that it caused, and `scrimp report` must agree."""
    if not ledger["cost_usd"]:
        return regret
    saved = sum(ledger.family("saved_usd").get(slot, 0) for slot in WITHHOLDING)
    return msgspec.structs.replace(
        regret, saved_usd=round(saved, 6), paid_back_usd=round(ledger["recovery_usd"], 6)
    )
