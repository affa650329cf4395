"""The one question that the router asks, and what its answers mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from scrimp.core.questions import Choice, Content
from scrimp.core.turns import Turn
from scrimp.providers.models import Tier

KEY = "tier"
QUESTION = Choice(
    "The state is a user's request to a coding agent. How much work will it take?",
    {
        Tier.FAST.value: "Trivial: a question, a commit, a rename or one small edit. Five steps or fewer.",
        Tier.BALANCED.value: "Routine: a contained change whose design is given. Up to fifteen steps.",
        Tier.STRONG.value: "Substantial: design, debugging, review or a change across many files.",
    },
)
MAX_STEPS = {Tier.FAST: 5, Tier.BALANCED: 15}
USUAL_STEPS = {Tier.FAST: 3, Tier.BALANCED: 10, Tier.STRONG: 35}

State = dict[str, object]


def tier_of(steps: int) -> Tier:
    return next((tier for tier, most in MAX_STEPS.items() if steps <= most), Tier.STRONG)


def prompt_in(state: Content) -> str:
    return str(state.get("request", "") if isinstance(state, Mapping) else state)


def state_of(prompt: str, earlier: Sequence[Turn] | None = None) -> State:
    """What the judge is shown. `earlier` is the thread's finished turns, where those are known."""
    # Where the agent calls no tools every turn takes one step, which says nothing of the next.
    if earlier is None or (len(earlier) > 1 and not any(turn.calls for turn in earlier)):
        return {"request": prompt}
    return {
        "request": prompt,
        "earlier_steps": [turn.steps for turn in earlier],
        "answers_a_question": bool(earlier) and earlier[-1].last_words.rstrip().endswith("?"),
    }
