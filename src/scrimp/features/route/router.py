"""One decision for one turn. The user's word comes first, then a setback, then the judge."""

from __future__ import annotations

from dataclasses import replace

from scrimp.core.questions import Judge
from scrimp.core.settings import RouteSettings
from scrimp.features.route import policy
from scrimp.features.route.costs import GROWTH_PER_STEP, expected_saving
from scrimp.features.route.explicit import commanded_model, mentions_a_model
from scrimp.features.route.resolver import RatesOf, Resolver, catalogue_of, spelled_like
from scrimp.features.route.situation import RouteChoice, RouteInput, RouteReason
from scrimp.features.route.tier import KEY, QUESTION, USUAL_STEPS, state_of
from scrimp.providers.models import Profile, Tier


class Router:
    def __init__(self, judge: Judge, settings: RouteSettings, rates: RatesOf) -> None:
        self._judge, self._settings = judge, settings
        self.catalogue = catalogue_of(settings)
        self.resolver = Resolver(self.catalogue, settings.exclude, rates)

    def decide(self, situation: RouteInput) -> RouteChoice:
        own = self.catalogue.profile_of(situation.own_model)
        if own.tier is None:
            return _stay(situation, RouteReason.UNKNOWN_MODEL)
        if explicit := self._explicit(situation, own):
            return explicit
        last = self.catalogue.profile_of(situation.last_model).tier or own.tier
        if setback := policy.after_setback(situation, own.tier, last, self._settings):
            tier, why = setback
            return _stay(situation, why) if tier is own.tier else self._move(situation, tier, why)
        if not situation.prompt:
            return _stay(situation, RouteReason.NO_PROMPT)
        return self._judged(situation, own.tier)

    def _explicit(self, situation: RouteInput, own: Profile) -> RouteChoice | None:
        # A sub-agent's prompt was written by a model, not by the user.
        words = "" if situation.is_subagent else situation.prompt
        if named := commanded_model(words, self.catalogue, own.provider):
            found = own if named == own else self.resolver.first_usable([named], situation)
            if isinstance(found, RouteReason):
                return _stay(situation, found)
            if found == own:
                return _stay(situation, RouteReason.NAMED_IN_PROMPT)
            return self._priced(situation, found, named.tier or Tier.STRONG, RouteReason.NAMED_IN_PROMPT)
        if situation.is_chosen:
            return _stay(situation, RouteReason.USER_CHOSE)
        if mentions_a_model(words, self.catalogue, own.provider):
            return _stay(situation, RouteReason.MODEL_MENTIONED)
        return None

    def _judged(self, situation: RouteInput, own: Tier) -> RouteChoice:
        answer = self._judge.ask(state_of(situation.prompt, situation.earlier), {KEY: QUESTION})[KEY]
        if why := policy.reason_to_stay(answer, own, self._settings):
            return replace(_stay(situation, why), answer=answer)
        tier = Tier(answer.choice)
        route = self._move(situation, tier, RouteReason.JUDGED)
        if (
            route.why is RouteReason.JUDGED
            and tier.rank < own.rank
            and (why := self._against_going_down(situation, route))
        ):
            route = replace(route, model=situation.own_model, why=why)
        return replace(route, answer=answer)

    def _against_going_down(self, situation: RouteInput, route: RouteChoice) -> RouteReason | None:
        by_its_end = situation.tokens + USUAL_STEPS[route.tier or Tier.FAST] * GROWTH_PER_STEP
        if self.resolver.is_outgrown(route.model, situation.own_model, by_its_end, situation.at):
            return RouteReason.CONTEXT_TOO_LARGE
        if route.saving_usd is None:
            return RouteReason.PRICE_UNKNOWN
        return RouteReason.WOULD_NOT_REPAY if route.saving_usd <= 0 else None

    def _move(self, situation: RouteInput, tier: Tier, why: RouteReason) -> RouteChoice:
        found = self.resolver.first_usable(self.resolver.of_tier(tier), situation)
        if isinstance(found, RouteReason):
            return replace(_stay(situation, found), tier=tier)
        return self._priced(situation, found, tier, why)

    def _priced(self, situation: RouteInput, target: Profile, tier: Tier, why: RouteReason) -> RouteChoice:
        model = spelled_like(situation.own_model, target.name)
        own, rates = (
            self.resolver.rates(one, situation.at, situation.tokens) for one in (situation.own_model, model)
        )
        saving = expected_saving(situation, USUAL_STEPS[tier], own, rates, model) if own and rates else None
        return RouteChoice(model=model, why=why, tier=tier, saving_usd=saving)


def _stay(situation: RouteInput, why: RouteReason) -> RouteChoice:
    return RouteChoice(model=situation.own_model, why=why)
