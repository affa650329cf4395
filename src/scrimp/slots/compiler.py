"""One choice over all proposals: the most expected dollars, within a budget of tokens if there is one."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from scrimp.slots.proposal import Option, Proposal


@dataclass(frozen=True, slots=True)
class Plan:
    choices: Sequence[Option | None]  # one for each proposal
    token_price: float = 0.0  # dollars that the budget made a token worth: what beat each cut
    fits: bool = True


def compile_plan(proposals: Sequence[Proposal], excess_tokens: int | None = None) -> Plan:
    """`excess_tokens` is how far the untouched prompt is over its budget; it may be negative.

    What no proposal offers to cut is the protected set. If that alone is over the budget, cutting
    harder would lose text and still not fit, so the budget then cuts nothing.
    """
    choices = [best_option(proposal) for proposal in proposals]
    if excess_tokens is None or _saved(choices) >= excess_tokens:
        return Plan(choices)
    if most_saved(proposals) < excess_tokens:
        return Plan(choices, fits=False)
    price = 0.0
    while (missing := excess_tokens - _saved(choices)) > 0:
        price, _, at, option = min(
            (_loss_per_token(choices[at], other, missing), number, at, other)
            for at, proposal in enumerate(proposals)
            for number, other in enumerate((None, *proposal.options), at * 1000)
            if _saved([other]) > _saved([choices[at]])
        )
        choices[at] = option
    return Plan(choices, price)


def most_saved(proposals: Sequence[Proposal]) -> int:
    """All else is the protected set."""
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
    """With no budget."""
    best = max(proposal.options, key=lambda option: option.value, default=None)
    return best if best and (best.value > 0 or proposal.is_owed) else None


def _saved(choices: Sequence[Option | None]) -> int:
    return sum(option.saved_tokens for option in choices if option)


def _loss_per_token(now: Option | None, other: Option | None, missing: int) -> float:
    """Tokens saved beyond those still missing earn nothing."""
    loss = (now.value if now else 0) - (other.value if other else 0)
    return loss / min(missing, _saved([other]) - _saved([now]))
