"""The local answer to the tier question: a linear estimate of a turn's steps, calibrated into tiers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec

from scrimp.core.questions import Answer, Basis, Content, Question
from scrimp.features.route.tier.features import features_of
from scrimp.features.route.tier.question import QUESTION, prompt_in
from scrimp.providers.models import Tier

NAME = "tier-model"
_MOSTLY = 0.8


class TierModel(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `Judge` of one question. It needs no encoder, and answers in the caller's process."""

    version: str
    weights: dict[str, float]  # a feature's part in the score, which grows with the steps
    slope: float
    cuts: tuple[float, float]  # the log-odds of "fast", and of "not strong", at a score of zero

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        return {key: self._answer(state, question) for key, question in questions.items()}

    def _answer(self, state: Content, question: Question) -> Answer:
        if question != QUESTION:
            return Answer.flat(question, Basis.MODEL_UNAVAILABLE, NAME, "it answers the tier question only")
        if not _in_latin_script(prompt_in(state)):
            return Answer.flat(question, Basis.UNSUPPORTED_LANGUAGE, NAME, "it was fitted on English")
        score = sum(self.weights.get(name, 0) * value for name, value in features_of(state).items())
        fast, not_strong = (1 / (1 + math.exp(self.slope * score - cut)) for cut in self.cuts)
        shares = zip(map(str, Tier), (fast, not_strong - fast, 1 - not_strong), strict=True)
        return Answer(
            probabilities=dict(shares), basis=Basis.TRAINED_HEAD, decider=NAME, version=self.version
        )


@cache
def shipped_model() -> TierModel:
    return msgspec.json.decode((files(__package__) / "model.json").read_bytes(), type=TierModel)


def _in_latin_script(prompt: str) -> bool:
    letters = [char for char in prompt if char.isalpha()]
    return sum(char.isascii() for char in letters) >= _MOSTLY * len(letters)
