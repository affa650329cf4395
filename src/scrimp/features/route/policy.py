"""From the judge's answer and the last turn's fate to the tier that is wanted."""

from __future__ import annotations

import re

from scrimp.core.questions import Answer, Basis
from scrimp.core.settings import RouteSettings
from scrimp.features.route.situation import RouteInput, RouteReason
from scrimp.providers.models import Tier

_COMPLAINT = re.compile(
    r"\b(that|this|it) (did ?n[o']t (work|help|fix)|broke\b|is wrong|'s wrong)|\bthat's wrong"
    r"|\bstill (fail|broken|crash|wrong|not work|does ?n[o']t work)",
    re.IGNORECASE,
)
_OPENING = 200  # characters; further on, such words are likelier to be pasted


def after_setback(
    situation: RouteInput, own: Tier, last: Tier, settings: RouteSettings
) -> tuple[Tier, RouteReason] | None:
    """Any sign of failure brings the user's own model back. Only a plain one is worth a dearer model."""
    if not situation.earlier:
        return None
    turn = situation.earlier[-1]
    if turn.looped or turn.closing_errors > 1:
        goes_higher = last.rank >= own.rank and _may_go_higher(own, settings)
        return (
            Tier.STRONG if goes_higher else own,
            RouteReason.AFTER_LOOP if turn.looped else RouteReason.AFTER_FAILURE,
        )
    if turn.closing_errors or _COMPLAINT.search(situation.prompt[:_OPENING]):
        return own, RouteReason.AFTER_FAILURE
    return None


def reason_to_stay(answer: Answer, own: Tier, settings: RouteSettings) -> RouteReason | None:
    if answer.abstained:
        return RouteReason.JUDGE_GAVE_NO_ANSWER
    if not answer.clears(settings.confidence):
        return RouteReason.UNSURE
    wanted = Tier(answer.choice)
    if wanted is own:
        return RouteReason.SAME_TIER
    # The local model foresees a turn's length, and a long turn is no proof that the own model will fail.
    may_go_higher = _may_go_higher(own, settings) and answer.basis is not Basis.TRAINED_HEAD
    return RouteReason.NOT_GOING_HIGHER if wanted.rank > own.rank and not may_go_higher else None


def _may_go_higher(own: Tier, settings: RouteSettings) -> bool:
    # No agent starts on a fast model, so a request for one is somebody's choice.
    return settings.go_higher and own is not Tier.FAST
