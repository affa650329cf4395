"""From a tier to a model that is allowed, available, compatible and roomy enough."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from scrimp.core.settings import RouteSettings
from scrimp.core.usage import Rates
from scrimp.features.route.costs import GROWTH_PER_STEP
from scrimp.features.route.situation import RouteInput, RouteReason
from scrimp.providers.models import Catalogue, Profile, Tier, plain_name, shipped

RatesOf = Callable[[str, float, int], Rates | None]  # of a model, at a time, for a prompt's size

_MARGIN = 1.1  # sizes are estimates, and models count differently
_STEPS_OF_ROOM = 5  # at a turn's start, so that a pin does not give way at once


def catalogue_of(settings: RouteSettings) -> Catalogue:
    tiers = {tier.value: names for tier in Tier if (names := getattr(settings, tier))}
    return shipped().extended({str(entry.get("name", "")): entry for entry in settings.models}, tiers)


@dataclass(frozen=True, slots=True)
class Resolver:
    catalogue: Catalogue
    exclude: tuple[str, ...]
    rates: RatesOf

    def allows(self, profile: Profile, *also_excluded: str) -> bool:
        return not any(fnmatchcase(profile.name, pattern) for pattern in (*self.exclude, *also_excluded))

    def of_tier(self, tier: Tier) -> Iterable[Profile]:
        return map(self.catalogue.profile_of, self.catalogue.tiers.get(tier, ()))

    def first_usable(self, candidates: Iterable[Profile], situation: RouteInput) -> Profile | RouteReason:
        """Or what ruled out the best of them. A request, and its key, stay with their provider."""
        provider = self.catalogue.profile_of(situation.own_model).provider
        objections = []
        for profile in candidates:
            if profile.provider != provider or not self.allows(profile, *situation.exclude):
                continue
            if profile.name in map(plain_name, situation.refused):
                objections.append(RouteReason.TARGET_REFUSED)
            elif situation.tokens * _MARGIN + _STEPS_OF_ROOM * GROWTH_PER_STEP > profile.window:
                objections.append(RouteReason.CONTEXT_TOO_LARGE)
            elif not situation.fits(profile):
                objections.append(RouteReason.DOES_NOT_FIT)
            else:
                return profile
        return objections[0] if objections else RouteReason.NONE_ALLOWED

    def is_outgrown(self, target: str, own: str, tokens: int, at: float, minds_price: bool = True) -> bool:
        """The next step may pass the target's window, or a price step that the own model does not have."""
        soon = int(tokens * _MARGIN) + GROWTH_PER_STEP
        if soon > self.catalogue.profile_of(target).window:
            return True
        return minds_price and self._steps_up(target, soon, at) and not self._steps_up(own, soon, at)

    def _steps_up(self, model: str, tokens: int, at: float) -> bool:
        return self.rates(model, at, tokens) != self.rates(model, at, 0)


def spelled_like(asked: str, name: str) -> str:
    """A gateway's `anthropic/` stays in front."""
    prefix, slash, _ = asked.rpartition("/")
    return name if "/" in name else prefix + slash + name
