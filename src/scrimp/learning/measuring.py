"""Score each backend of a slot on the labelled examples, and pick by the scores."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import median
from typing import Any

import msgspec
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.core.examples import TIER, Example, Scores
from scrimp.core.questions import Judge
from scrimp.features.relevance import Judged
from scrimp.features.route.tier import KEY, QUESTION
from scrimp.features.tool_gate.chances import suggested
from scrimp.learning.learner import Learner, answers_of
from scrimp.learning.registry import RULES, Registry
from scrimp.learning.remote import Watched
from scrimp.learning.scoring import Answered, Shares


class Measured(msgspec.Struct, frozen=True):
    backend: str
    scores: Scores | None = None
    latency_ms: float | None = None  # of one decision
    problem: str = ""  # why it is unmeasured


def measure_local(
    learner: Learner[Any], registry: Registry, name: str, examples: Sequence[Example]
) -> Measured:
    started = time.perf_counter()
    try:
        answered = answers_of(learner, registry, name, examples)
    except ScrimpError as error:
        return Measured(name, problem=str(error))
    took = 1000 * (time.perf_counter() - started) / len(examples)
    return Measured(name, answered.scores(learner.gate), round(took, 3))


def measure_remote(learner: Learner[Any], judge: Judge, name: str, examples: Sequence[Example]) -> Measured:
    """Sends it each example's text. It is given up on at its first fault."""
    watched, shares, times = Watched(judge), list[Shares](), []
    ask: Callable[[Judge, list[Example]], list[Shares]] = _tiers if learner.slot == TIER else _tools
    for _, of_one in groupby(examples, lambda one: one.decision or one.key):
        started = time.perf_counter()
        shares += ask(watched, list(of_one))
        times.append(1000 * (time.perf_counter() - started))
        if watched.fault:
            return Measured(name, problem=watched.fault)
    return Measured(
        name, Answered(examples, learner.labels, shares).scores(learner.gate), round(median(times), 3)
    )


def _tiers(judge: Judge, examples: list[Example]) -> list[Shares]:
    return [list(judge.ask(one.state, {KEY: QUESTION})[KEY].probabilities.values()) for one in examples]


def _tools(judge: Judge, examples: list[Example]) -> list[Shares]:
    scores = Judged(judge).scores(examples[0].state["task"], [one.state["tool"] for one in examples])
    chances = (one.features["prior"] + share for one, share in zip(examples, suggested(scores), strict=True))
    return [(1 - chance, chance) for chance in chances]


def with_enough_acts(measured: Measured, least: int) -> Measured:
    """A backend that hardly ever acts would have a perfect precision."""
    if measured.scores and measured.scores.acted < least and not measured.problem:
        return replace(measured, problem=f"it acted on {measured.scores.acted} rows, and {least} are needed")
    return measured


def pick(measured: Sequence[Measured], budget_ms: float) -> str | None:
    """The most precise within the budget. None where nothing was measured."""
    precision = {
        one.backend: one.scores.precision or 0
        for one in measured
        if one.scores and not one.problem and (one.backend == RULES or (one.latency_ms or 0) <= budget_ms)
    }
    if not any(one.scores and not one.problem for one in measured):
        return None
    # The rules stand first, so they win a tie.
    return max([RULES, *precision], key=lambda name: precision.get(name, -math.inf))
