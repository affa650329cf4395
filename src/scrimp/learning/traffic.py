"""Settle recorded decisions by what followed them: a label for each, and an example for each bet."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from scrimp.core.decisions import Bet, Outcome
from scrimp.core.examples import COMPACT, NEEDED, TIER, UNNEEDED, Example, Grade, Source, Stake
from scrimp.core.exchanges import Exchange, RequestKind
from scrimp.core.features import Feature
from scrimp.core.runs import PREVIEW_AGENT
from scrimp.core.text import digest
from scrimp.core.usage import Rates
from scrimp.engine.costs import TokenCosts
from scrimp.features.route.situation import RouteReason
from scrimp.features.route.tier import tier_of
from scrimp.providers.models import Tier, profile_of
from scrimp.providers.prices import PriceBook
from scrimp.store.feedback import Label
from scrimp.store.history import Recorded
from scrimp.store.store import Store

# Text that was not needed in so many steps, or before so long a silence, counts as never needed.
_STEPS_TO_MOVE_ON, _SECONDS_TO_MOVE_ON = 5, 1800
_NOT_MEASURES = ("message", "saved_tokens")
_GUARD, _WARN = "guard", "warn"
_TIERS = list(Tier)


class Settled(NamedTuple):
    decision: Recorded
    label: Label | None = None  # what the traffic says
    examples: Sequence[Example] = ()
    is_open: bool = False  # it may yet get a label


class _Step(NamedTuple):
    at: float
    number: int
    opens_a_turn: bool
    family: str
    rates: Rates | None = None
    prompt_tokens: int = 0
    long_cache: bool = False


@dataclass(frozen=True)
class _Sequel:
    """A decision's own request, and those after it in its thread."""

    own: _Step
    later: Sequence[_Step]

    @property
    def steps(self) -> int:
        return max(0, self.later[-1].number - self.own.number) if self.later else 0

    @property
    def has_ended(self) -> bool:
        return time.time() - (self.later[-1] if self.later else self.own).at > _SECONDS_TO_MOVE_ON

    @property
    def turn_steps(self) -> int | None:
        """None while the turn may still be under way."""
        turns = (step for step in self.later if step.opens_a_turn and step.number > self.own.number)
        if following := next(turns, None):
            return following.number - self.own.number
        return self.steps + 1 if self.has_ended else None


class Traffic:
    def __init__(self, store: Store, user: str, prices: PriceBook) -> None:
        self._store, self._user, self._prices = store, user, prices
        self._signs, self.labels = store.feedback.signs(user), store.feedback.labels(user)
        self._threads: dict[str, list[_Step]] = defaultdict(list)
        self._routes: dict[str, list[Recorded]] = defaultdict(list)
        for exchange in store.ledger.exchanges(user):
            if exchange.kind in (RequestKind.TURN, RequestKind.CONTINUATION):
                self._threads[exchange.thread].append(self._step(exchange))
        for decision, _ in store.feedback.decisions(user, kind=Feature.ROUTE.value):
            self._routes[decision.thread].append(decision)
        for decision, _ in store.feedback.decisions(user, kind=Feature.CODEC.value, exchange=""):
            steps = self._threads[decision.thread]  # a hook sees no request, so each result counts as a step
            steps.append(_Step(decision.at, len(steps), False, decision.thread))

    def settled(self) -> Iterator[Settled]:
        """Every decision, oldest first. A person's label has the last word on its examples."""
        for decision, bets in self._store.feedback.decisions(self._user):
            label = self.labels.get(decision.id)
            grade = label.grade if label and label.source is Source.PERSON else None
            sequel = self._sequel(decision) if bets and decision.agent != PREVIEW_AGENT else None
            if sequel and decision.kind == Feature.ROUTE:
                yield self._route(decision, bets[0], sequel, grade)
            elif sequel:
                yield self._withholding(decision, bets, sequel, grade)
            elif (decision.kind, decision.choice) == (_GUARD, _WARN) and decision.subject in self._signs:
                yield Settled(decision, Label(Grade.BAD, Source.WAVED_THROUGH))
            else:
                yield Settled(decision)

    def _step(self, exchange: Exchange) -> _Step:
        usage, is_turn = exchange.usage, exchange.kind is RequestKind.TURN
        rates = self._prices.rates(exchange.model, exchange.at, usage.prompt)
        family, is_long = exchange.family or exchange.thread, usage.cache_write_long > 0
        return _Step(exchange.at, exchange.step, is_turn, family, rates, usage.prompt, is_long)

    def _sequel(self, decision: Recorded) -> _Sequel | None:
        steps = self._threads.get(decision.thread, [])
        after = bisect_right(steps, decision.at, key=lambda step: step.at)
        return _Sequel(steps[after - 1], steps[after:]) if after else None

    def _withholding(
        self, decision: Recorded, bets: Sequence[Bet], sequel: _Sequel, grade: Grade | None
    ) -> Settled:
        by_ref = self._signs.get(decision.subject) if decision.kind == Feature.CODEC else None
        signs = [self._signs.get(bet.subject, by_ref) for bet in bets]
        sign = next(filter(None, signs), None)
        has_moved_on = sequel.steps >= _STEPS_TO_MOVE_ON or (sequel.steps > 0 and sequel.has_ended)
        label = (
            Label(Grade.BAD, sign)
            if sign
            else Label(Grade.GOOD, Source.NEVER_NEEDED)
            if has_moved_on
            else None
        )
        own, examples = sequel.own, []
        costs = TokenCosts.of(own.rates, own.long_cache, own.prompt_tokens, is_subagent=False)
        for bet, answer in zip(bets, _answers(signs, has_moved_on, grade), strict=True):
            if answer:
                stake = stake_of(bet, costs, sequel.steps, was_sent=decision.kind == COMPACT)
                example = _example(decision, bet, sequel, decision.kind, *answer)
                examples.append(msgspec.structs.replace(example, stake=stake, is_chosen=True))
        return Settled(decision, label, examples, is_open=label is None)

    def _route(self, decision: Recorded, bet: Bet, sequel: _Sequel, grade: Grade | None) -> Settled:
        forecast = Tier(max(decision.options, key=decision.options.__getitem__))
        tier, source = self._needed_tier(decision, forecast, sequel)
        has_moved = decision.outcome in (Outcome.APPLIED, Outcome.OBSERVED)
        is_good = tier is forecast or (has_moved and tier is not None and tier.rank < forecast.rank)
        is_good = is_good and source is Source.TURN_LENGTH
        label = Label(Grade.GOOD if is_good else Grade.BAD, source) if tier else None
        if grade:  # "bad" does not say which tier was right, so it needs the traffic to agree
            told = {Grade.GOOD: forecast, Grade.BAD: None if tier is forecast else tier}
            tier, source = told.get(grade), Source.PERSON
        bet = msgspec.structs.replace(
            bet, subject=turn_subject(sequel.own.family, decision.turn, bet.features)
        )
        examples = [_example(decision, bet, sequel, TIER, tier.value, source)] if tier else []
        return Settled(decision, label, examples, is_open=label is None)

    def _needed_tier(self, decision: Recorded, forecast: Tier, sequel: _Sequel) -> tuple[Tier | None, Source]:
        by_length = None if (steps := sequel.turn_steps) is None else tier_of(steps)
        following = next((one for one in self._routes[decision.thread] if one.turn > decision.turn), None)
        if following and by_length and decision.outcome == Outcome.APPLIED:
            higher = _TIERS[max(by_length.rank, min(forecast.rank + 1, len(_TIERS) - 1))]
            if following.reason in (RouteReason.AFTER_FAILURE, RouteReason.AFTER_LOOP):
                return higher, Source.WENT_UP
            if (
                following.reason in (RouteReason.USER_CHOSE, RouteReason.NAMED_IN_PROMPT)
                and following.choice != decision.choice
            ):
                return profile_of(following.choice).tier or higher, Source.OVERRIDDEN
        return by_length, Source.TURN_LENGTH


def turn_subject(conversation: str, turn: int, measures: Mapping[str, float]) -> str:
    """The same whether the turn was seen by the proxy or in a transcript."""
    return digest(conversation, str(turn), str(sorted(measures.items()))).hex()


def stake_of(bet: Bet, costs: TokenCosts, steps: int, was_sent: bool) -> Stake:
    """`steps` really followed. Text that `was_sent` is in the cache already, so only its reads are saved."""
    real = replace(costs, steps_to_come=steps)
    saved = bet.saved_tokens * (real.read * (steps + 1) if was_sent else real.lifetime_cost)
    return Stake(bet.gain, bet.loss, saved, real.recovery(bet.risked_tokens), costs.is_priced)


def _answers(
    signs: Sequence[Source | None], has_moved_on: bool, grade: Grade | None
) -> list[tuple[str, Source] | None]:
    """Whether each bet's subject was needed, and who says so."""
    if grade is Grade.GOOD or (grade is Grade.BAD and len(signs) == 1):
        return [(UNNEEDED if grade is Grade.GOOD else NEEDED, Source.PERSON)] * len(signs)
    if grade is Grade.UNCERTAIN or (grade is Grade.BAD and not any(signs)):  # which was needed is not known
        return [None] * len(signs)
    unneeded = (UNNEEDED, Source.NEVER_NEEDED) if has_moved_on else None
    return [(NEEDED, sign) if sign else unneeded for sign in signs]


def _example(decision: Recorded, bet: Bet, sequel: _Sequel, slot: str, label: str, source: Source) -> Example:
    measures = {name: value for name, value in decision.features.items() if name not in _NOT_MEASURES}
    return Example(
        slot=slot,
        key=bet.subject,
        subject=bet.subject,
        conversation=sequel.own.family,
        at=decision.at,
        label=label,
        source=source,
        features=bet.features or measures,
        decision=decision.id,
    )
