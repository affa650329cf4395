"""Examples from a whole conversation, played through the codec. With all of it at hand, every cut that was
on offer gets a label, and not only the one taken.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scrimp.codecs.reading import Reading, unwrap
from scrimp.core.decisions import Bet
from scrimp.core.examples import CODEC, COMPACT, NEEDED, TIER, UNNEEDED, Example, LabelSource
from scrimp.core.turns import read_turns
from scrimp.engine.context import Context
from scrimp.engine.costs import TokenCosts
from scrimp.engine.history import History, ResultEntry
from scrimp.engine.planner import Proposal, best_option
from scrimp.engine.visible import Visible
from scrimp.features.codec.cuts import NewNames
from scrimp.features.compact.slot import bet_on
from scrimp.features.compact.stale import may_be_stubbed, measured
from scrimp.features.route.tier import measures_of, state_of, tier_of
from scrimp.learning.evidence import uses
from scrimp.learning.needs import Gaps, Needs
from scrimp.learning.traffic import stake_of, turn_subject

NAME = "name"  # the codec's model of which new names get used; its rows are too many for a store
_STALE_SAMPLED_EVERY = 8  # steps
_STALE_WEIGHT = 0.25  # one result is sampled again and again


class _Offer(NamedTuple):
    slot: str
    key: str
    entry: ResultEntry
    step: int
    bet: Bet
    features: dict[str, float]
    costs: TokenCosts
    weight: float
    gaps: Gaps = ()
    is_chosen: bool = False


class Harvest:
    def __init__(self, with_names: bool = False) -> None:
        self._with_names = with_names
        self._offers: list[_Offer] = []
        self._names: list[tuple[ResultEntry, str, dict[str, float]]] = []

    def note(self, context: Context, proposals: Sequence[Proposal]) -> None:
        """After each step."""
        for proposal in proposals:
            if isinstance(entry := proposal.entry, ResultEntry) and (
                cuts := list(_cuts(proposal, entry, context))
            ):
                self._offers += cuts
                self._names += _new_names(entry, context) if self._with_names else ()
        if context.new_entries and context.history.steps % _STALE_SAMPLED_EVERY == 0:
            self._offers += _stubs(context)

    def examples(self, history: History, system: str, conversation: str, at: float) -> Iterator[Example]:
        """Once the conversation has been played."""
        needs = Needs(uses(history, system))
        for offer in self._offers:
            is_cut, steps = offer.slot == CODEC, max(0, history.steps - offer.step - 1)
            if is_cut:
                was_needed = needs.within(offer.entry, offer.gaps)
            else:
                was_needed = needs.from_step(offer.entry, offer.step)
            label, source = _answer(was_needed)
            yield Example(
                predictor=offer.slot,
                key=offer.key,
                subject=offer.bet.subject if is_cut else offer.key,
                conversation=conversation,
                at=at,
                label=label,
                source=source,
                features=offer.features,
                weight=offer.weight,
                stake=stake_of(offer.bet, offer.costs, steps, was_sent=not is_cut),
                is_chosen=offer.is_chosen,
            )
        yield from _turns(history, conversation, at)
        yield from self._name_examples(needs, conversation)

    def _name_examples(self, needs: Needs, conversation: str) -> Iterator[Example]:
        used = {entry: needs.names(entry) for entry in {entry for entry, _, _ in self._names}}
        for entry, name, features in self._names:
            label, source = _answer(name in used[entry])
            yield Example(
                predictor=NAME,
                key="",
                conversation=conversation,
                label=label,
                source=source,
                features=features,
            )


def _answer(was_needed: bool) -> tuple[str, LabelSource]:
    return (NEEDED, LabelSource.QUOTED) if was_needed else (UNNEEDED, LabelSource.NEVER_NEEDED)


def _cuts(proposal: Proposal, entry: ResultEntry, context: Context) -> Iterator[_Offer]:
    edits = [(option, edit) for option in proposal.options if option.bets and (edit := option.build_edit())]
    for depth, (option, edit) in enumerate(edits):
        (bet,), is_chosen = option.bets, option is best_option(proposal)
        key = (
            bet.subject if is_chosen else f"{bet.subject}/{depth}"
        )  # as the proxy names the one that it takes
        weight = math.sqrt(entry.result.tokens / 1000) / len(edits)  # what is at stake grows with the result
        measures, gaps = dict(option.features), edit.fields["gaps"]
        yield _Offer(
            CODEC, key, entry, context.history.steps, bet, measures, context.costs, weight, gaps, is_chosen
        )


def _stubs(context: Context) -> Iterator[_Offer]:
    step = context.history.steps
    for old in measured(
        [entry for entry in context.history.results if may_be_stubbed(entry, context)], context
    ):
        bet = bet_on(old, context)
        yield _Offer(
            COMPACT, f"{bet.subject}/{step}", old.entry, step, bet, old.features, context.costs, _STALE_WEIGHT
        )


def _new_names(entry: ResultEntry, context: Context) -> list[tuple[ResultEntry, str, dict[str, float]]]:
    reading = Reading(unwrap(entry.result.text).text, entry.intent)
    seen = Visible.of(context.history, before=context.new_entries[0].index).names
    new = NewNames(reading, context.focus, reading.body, lambda names: names.difference(seen))
    return [(entry, name, features) for name, features in new.measures()]


def _turns(history: History, conversation: str, at: float) -> Iterator[Example]:
    """The last may have been cut short."""
    turns = read_turns(history.messages)
    for index, turn in enumerate(turns[:-1]):
        if turn.prompt and turn.steps:
            measures = measures_of(state_of(turn.prompt, turns[:index]))
            yield Example(
                predictor=TIER,
                key=turn_subject(conversation, index + 1, measures),
                conversation=conversation,
                at=at,
                label=tier_of(turn.steps).value,
                source=LabelSource.TURN_LENGTH,
                features=measures,
            )
