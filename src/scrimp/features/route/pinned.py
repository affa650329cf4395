"""Decide a turn's model once, pin it, and record why. The proxy and the middleware both come here."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from scrimp.core.decisions import Bet, Decision, Outcome
from scrimp.core.exchanges import Exchange
from scrimp.core.features import Feature
from scrimp.core.pins import Pin, RoutePin
from scrimp.core.text import sanitize
from scrimp.core.turns import Turn
from scrimp.features.route import standing
from scrimp.features.route.router import Router
from scrimp.features.route.situation import RouteChoice, RouteInput, RouteReason
from scrimp.features.route.tier import measures_of, state_of
from scrimp.providers.models import plain_name
from scrimp.store.errors import StoreError
from scrimp.store.pins import Pins

log = logging.getLogger(__name__)

REFUSALS = (400, 403, 404, 413, 422)  # statuses after which the request goes as the client asked
_FAULTS = (RouteReason.JUDGE_GAVE_NO_ANSWER, RouteReason.TARGET_REFUSED)


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """One request for a reply."""

    user: str
    exchange: Exchange
    turns: Sequence[Turn]
    situation: RouteInput  # as the request alone shows it: `own_model` is the one that it asks for
    is_applied: bool = True
    cache_expires: float = 0.0  # of what `situation.cached` holds
    ruled_out: RouteReason | None = None  # it will not be routed, whatever its prompt

    @property
    def asked(self) -> str:
        return self.situation.own_model

    @property
    def key(self) -> bytes:
        return standing.turn_key(self.exchange.thread, self.turns, self.is_applied)


class PinnedRoutes:
    """Every method but `give_way` may raise `StoreError`."""

    def __init__(self, pins: Pins, router: Router, observer: Router) -> None:
        """`observer` decides where `route` is not applied, so its judge must cost nothing."""
        self._pins, self.router, self._observer = pins, router, observer

    def model_for(self, call: ModelCall) -> str:
        pin = self._first(call.user, [standing.gave_way_key(call.key), call.key])
        if pin is None and not call.turns[-1].steps:
            pin = self._open_turn(call)
        if pin is None or call.ruled_out or not call.is_applied:
            return call.asked
        if not standing.is_unchanged(call.asked, call.exchange.agent, pin):
            return call.asked
        situation = call.situation
        if pin.model != pin.own_model and self.router.resolver.is_outgrown(
            pin.model, pin.own_model, situation.tokens, situation.at, minds_price=not pin.was_named
        ):
            return self._supersede(call, pin, pin.own_model, RouteReason.OUTGREW_TARGET, {}).model
        return pin.model

    def give_way(self, call: ModelCall, why: RouteReason, status: int = 0) -> None:
        """The rest of the turn goes as the client asks, and later turns avoid the target."""
        try:
            if pin := self._first(call.user, [call.key]):
                shunned = msgspec.structs.replace(pin, refused=(*pin.refused, pin.model))
                self._supersede(call, shunned, call.asked, why, {"status": status} if status else {})
        except StoreError as error:
            log.warning("a route gave way, which could not be recorded: %s", error)

    def hand_over(self, call: ModelCall, model: str) -> None:
        """For the next step, should it name this one's response instead of repeating the history."""
        key = standing.step_key(call.exchange.thread, call.exchange.step + 1)
        pin = Pin(route=RoutePin(model=model, asked=call.asked, own_model=call.asked))
        self._pins.settle(call.user, call.exchange, {key: pin}, ())

    def handed_over(self, call: ModelCall) -> str:
        pin = self._first(call.user, [standing.step_key(call.exchange.thread, call.exchange.step)])
        return pin.model if pin and pin.asked == call.asked else call.asked

    def _first(self, user: str, keys: Sequence[bytes]) -> RoutePin | None:
        found = self._pins.get(user, keys)
        return next((found[key].route for key in keys if key in found), None)

    def _open_turn(self, call: ModelCall) -> RoutePin | None:
        started, exchange = time.perf_counter(), call.exchange
        session = "" if call.situation.is_subagent else exchange.session
        of_session = [
            standing.session_key(session, call.asked, chosen) for chosen in (True, False) if session
        ]
        previous = self._first(call.user, standing.earlier_keys(exchange.thread, call.turns) + of_session)
        situation = _in_its_thread(call, previous)
        route = self._decide(call, situation)
        pin = Pin(route=_pin_for(call, situation, route, previous))
        pins = {call.key: pin}
        if session and (situation.is_chosen or situation.own_model != call.asked):
            pins[standing.session_key(session, call.asked, situation.is_chosen)] = pin
        decision = replace(
            _decision(call, situation, route), latency_ms=1000 * (time.perf_counter() - started)
        )
        settled = self._pins.settle(call.user, exchange, pins, [decision])[call.key].route
        if (
            route.saving_usd
            and route.model != situation.own_model
            and route.why is not RouteReason.NAMED_IN_PROMPT
        ):
            (exchange.saved_usd if call.is_applied else exchange.potential_usd)[Feature.ROUTE] = (
                route.saving_usd
            )
        return settled

    def _decide(self, call: ModelCall, situation: RouteInput) -> RouteChoice:
        if call.ruled_out:
            return RouteChoice(model=call.asked, why=call.ruled_out)
        router = self.router if call.is_applied else self._observer
        route = router.decide(situation)
        goes_back = route.model == situation.own_model != call.asked
        if goes_back and not situation.fits(router.catalogue.profile_of(route.model)):
            return replace(route, model=call.asked, why=RouteReason.DOES_NOT_FIT)
        return route

    def _supersede(
        self, call: ModelCall, pin: RoutePin, model: str, why: RouteReason, measures: Mapping[str, float]
    ) -> RoutePin:
        situation = replace(call.situation, own_model=pin.own_model)
        decision = _decision(call, situation, RouteChoice(model=model, why=why))
        features = {**decision.features, **measures, "left": sanitize(pin.model)}
        key, new = standing.gave_way_key(call.key), msgspec.structs.replace(pin, model=model)
        made = [replace(decision, outcome=Outcome.FELL_BACK, features=features)]
        call.exchange.saved_usd.pop(Feature.ROUTE, None)
        return self._pins.settle(call.user, call.exchange, {key: Pin(route=new)}, made)[key].route or new


def _in_its_thread(call: ModelCall, previous: RoutePin | None) -> RouteInput:
    situation = call.situation
    if situation.is_chosen:  # on the command line
        return situation
    own, is_chosen = standing.standing_of(call.asked, call.exchange.agent, call.turns[-1], previous)
    situation = replace(situation, own_model=own, is_chosen=is_chosen)
    if previous is None:
        return situation
    left_behind = {plain_name(own): previous.own_cached} if situation.at < previous.own_cache_expires else {}
    return replace(
        situation,
        last_model=previous.model,
        refused=frozenset(previous.refused),
        cached={**left_behind, **situation.cached},
    )


def _pin_for(
    call: ModelCall, situation: RouteInput, route: RouteChoice, previous: RoutePin | None
) -> RoutePin:
    own = situation.own_model
    was_away = previous is not None and plain_name(own) not in call.situation.cached
    return RoutePin(
        model=route.model if call.is_applied else call.asked,
        asked=call.asked,
        own_model=own,
        is_chosen=situation.is_chosen,
        was_named=route.why is RouteReason.NAMED_IN_PROMPT,
        refused=tuple(sorted(situation.refused)),
        own_cached=situation.cached_by(own),
        own_cache_expires=previous.own_cache_expires if previous and was_away else call.cache_expires,
    )


def _decision(call: ModelCall, situation: RouteInput, route: RouteChoice) -> Decision:
    answer, own = route.answer, situation.own_model
    features: dict[str, float | str] = {
        "asked": sanitize(call.asked),
        "own_model": sanitize(own),
        "context_tokens": situation.tokens,
        "cached_tokens": situation.cached_by(own),
    }
    if route.tier:
        features["tier"] = route.tier.value
    if answer and answer.abstained:
        features |= {"judge_fault": answer.basis.value, "judge_note": sanitize(answer.note)}
    scored = answer if answer and not answer.abstained else None
    return Decision(
        kind=Feature.ROUTE.value,
        choice=sanitize(route.model),
        outcome=_outcome(call, route),
        reason=route.why,
        decider=sanitize(answer.decider) if answer else "rules",
        version=sanitize(answer.version) if answer else "1",
        agent=call.exchange.agent,
        thread=call.exchange.thread,
        turn=len(call.turns),
        subject=call.key.hex(),
        features=features,
        options={tier: round(share, 4) for tier, share in scored.probabilities.items()} if scored else {},
        confidence=scored.confidence if scored else None,
        expected_usd=route.saving_usd,
        bets=[Bet("", measures_of(state_of(situation.prompt, situation.earlier)))] if scored else (),
    )


def _outcome(call: ModelCall, route: RouteChoice) -> Outcome:
    if route.why in _FAULTS:
        return Outcome.FELL_BACK
    if route.model == call.asked:
        return Outcome.DECLINED
    return Outcome.APPLIED if call.is_applied else Outcome.OBSERVED
