"""How much each of some texts has to do with a task: by rules, or by a judge."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from scrimp.core.questions import Judge, YesNo
from scrimp.syntax.source import split_identifiers

_MAX_TASK_LENGTH, _MAX_CANDIDATE_LENGTH = 8000, 600
_MAX_QUESTIONS = 256  # that a judge takes at once
_STEM_LETTERS = 6
_FILLER = """about after all also and any are been but can could does for from get has have how into its just
like make not now only our out please should some than that the their them then there these they this use
used was were what when where which will with would you your"""
_FILLER_WORDS = frozenset(_FILLER.split())
_BODY_WEIGHT = 0.3


class Relevance(Protocol):
    name: str  # for the decision record

    def scores(self, task: str, candidates: Sequence[str]) -> Sequence[float]:
        """One for each, in 0..1. A candidate's first line names it, and only its start is read."""


class Rules:
    """Words shared with the task. One that few candidates have, or that names this one, counts most."""

    name = "rules"

    def scores(self, task: str, candidates: Sequence[str]) -> Sequence[float]:
        asked = _stems(task[:_MAX_TASK_LENGTH])
        shared = [_shared(asked, candidate) for candidate in candidates]
        holders = Counter(stem for stems in shared for stem in stems)
        rarest = math.log1p(len(candidates))
        rarity = {stem: math.log1p(len(candidates) / count) / rarest for stem, count in holders.items()}
        return [1 - math.exp(-sum(rarity[stem] * share for stem, share in one.items())) for one in shared]


@dataclass
class Judged:
    """Asks once about all candidates. Where the judge is unsure or away, the rules answer."""

    judge: Judge
    fallback: Relevance = field(default_factory=Rules)
    name: str = "judge"

    def scores(self, task: str, candidates: Sequence[str]) -> Sequence[float]:
        questions = {
            f"c{at}": YesNo(f"The task needs this: {candidate[:_MAX_CANDIDATE_LENGTH]}")
            for at, candidate in enumerate(candidates[:_MAX_QUESTIONS])
        }
        answers = self.judge.ask(task[:_MAX_TASK_LENGTH], questions) if questions else {}
        sure = {at: answers[key].yes for at, key in enumerate(questions) if answers[key].clears()}
        return [sure.get(at, by_rules) for at, by_rules in enumerate(self.fallback.scores(task, candidates))]


def _shared(asked: set[str], candidate: str) -> dict[str, float]:
    title, _, body = candidate[:_MAX_CANDIDATE_LENGTH].partition("\n")
    return dict.fromkeys(_stems(body) & asked, _BODY_WEIGHT) | dict.fromkeys(_stems(title) & asked, 1.0)


def _stems(text: str) -> set[str]:
    words = set(split_identifiers(text)) - _FILLER_WORDS
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in words if len(word) > 2 and not word.isdigit()}
