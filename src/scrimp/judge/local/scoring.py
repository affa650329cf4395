"""From a model's output to probabilities. `bench/judge_calibration.py` checks the constants."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Score, YesNo
from scrimp.judge.heads import Head
from scrimp.judge.models.bert import Floats, softmax
from scrimp.judge.models.network import Network
from scrimp.judge.text import as_text

SHARPNESS = 14.0
# When even the best option is less alike than this, the lead over the others counts for less.
CLOSE_MATCH = 0.5
# NLI models are sure of themselves on questions that need reasoning, where they are often wrong.
ENTAILMENT_SHARPNESS = 0.12

_INVERTED = re.compile(
    r"(is|are|was|were|does|do|did|can|has|have|will|should) "
    r"(it|there|he|she|they|(?:the|this) \w+|this) (.+?)\??",
    re.IGNORECASE,
)


def by_similarity(cosines: Floats, sharpness: float = SHARPNESS, close: float = CLOSE_MATCH) -> Floats:
    trust = np.clip(cosines.max(axis=-1, keepdims=True) / close, 0, 1)
    return softmax(cosines * trust * sharpness)


def doubted(shares: Floats) -> Floats:
    """The same ranking, but under the default gate even with two options."""
    return 0.15 * shares + 0.85 / len(shares)


def by_head(head: Head, embedding: Floats, labels: Sequence[str]) -> Floats:
    logits = np.array(head.weights) @ embedding + head.bias
    return softmax(logits[[head.labels.index(label) for label in labels]])


class Entailment:
    """A natural-language-inference model: how far does the state bear a statement out?"""

    def __init__(self, network: Network) -> None:
        self._network = network
        outputs = {label.lower(): index for index, label in network.config.id2label.items()}
        against = outputs.get("contradiction", outputs.get("not_entailment"))
        if "entailment" not in outputs or against is None:
            raise ScrimpError(f"{network.name} has no entailment label; set judge.nli_model to an NLI model")
        self._for, self._against = outputs["entailment"], against

    def probabilities(self, state: str, question: YesNo | Score) -> Floats:
        if isinstance(question, Score):
            support = [self._support(state, _as_level(as_text(level))) for level in question.criteria]
        elif claim := as_text(question.instructions or question.yes):
            support = [0, self._support(state, _as_statement(claim))]
        else:
            support = [self._support(state, as_text(question.no)), 0]
        return softmax(np.array(support, np.float32) * ENTAILMENT_SHARPNESS)

    def _support(self, state: str, statement: str) -> float:
        logits = self._network.run(state, statement)
        return float(logits[self._for] - logits[self._against])


def _as_statement(question: str) -> str:
    """These models were trained on statements: "is it late?" does better as "it is late"."""
    found = _INVERTED.fullmatch(question)
    return f"{found[2]} {found[1].lower()} {found[3]}." if found else question


def _as_level(rubric: str) -> str:
    return f"This is {rubric}." if len(rubric.split()) < 4 else rubric
