"""How large the turn that has just opened will be, by the router's local model."""

from __future__ import annotations

from scrimp.core.questions import Answer, Judge
from scrimp.pricing.catalogue import Tier
from scrimp.routing.tier.question import KEY, QUESTION, USUAL_STEPS, state_of
from scrimp.routing.turns import read_turns
from scrimp.slots.effort import Forecast
from scrimp.slots.view import View


def forecast_turn(judge: Judge, view: View) -> Forecast | None:
    """None where nobody typed anything, or the judge cannot tell."""
    turns = read_turns(view.conversation.messages)
    if not turns or not turns[-1].prompt:
        return None
    return forecast_of(judge.ask(state_of(turns[-1].prompt, turns[:-1]), {KEY: QUESTION})[KEY])


def forecast_of(answer: Answer) -> Forecast | None:
    if answer.abstained:
        return None
    steps = {tier: answer.probabilities[tier] * usual for tier, usual in USUAL_STEPS.items()}
    total = sum(steps.values())
    return Forecast(
        answer.probabilities[Tier.FAST], total, total - steps[Tier.FAST], answer.decider, answer.version
    )
