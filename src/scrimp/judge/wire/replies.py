"""Replies: written for our clients, and checked when they come from another judge."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated

import msgspec

from scrimp.core.questions import NO, YES, Answer, Basis, Choice, Question, YesNo
from scrimp.judge.wire.requests import Request

# The wire cannot abstain, and oh-my-pi acts at 0.5 or more: "I do not know" must fall just short.
UNKNOWN_NOUL = 0.4999999

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


def write_reply(request: Request, answers: Mapping[str, Answer]) -> dict[str, object]:
    return {
        "model": "+".join(dict.fromkeys(answer.decider for answer in answers.values())),
        "answers": {
            key: _verdict(question, answers[key], key in request.asked_as_bool) | provenance(answers[key])
            for key, question in request.questions.items()
        },
        "usage": {"input_tokens": 0, "output_tokens": 0},
        "latency_ms": round(max(answer.latency_ms for answer in answers.values()), 2),
    }


def provenance(answer: Answer) -> dict[str, object]:
    return {
        "answer_confidence": answer.confidence,
        "answered_by": answer.decider,
        "version": answer.version,
        "abstained": answer.abstained,
        "reason": answer.basis.value,
        "latency_ms": round(answer.latency_ms, 2),
    } | ({"note": answer.note} if answer.note else {})


def _verdict(question: Question, answer: Answer, as_bool: bool) -> dict[str, object]:
    if isinstance(question, YesNo):
        kind = "bool" if as_bool else "noul"
        return {"type": kind, kind: UNKNOWN_NOUL if answer.abstained else answer.yes}
    shared = {"type": question.type, "probabilities": dict(answer.probabilities)}
    if isinstance(question, Choice):
        return {**shared, "choice": answer.choice, "confidence": _lead_over_chance(answer)}
    legend = dict(zip(question.labels, question.criteria, strict=True))
    return {**shared, "score": answer.score, "confidence": _concentration(answer), "legend": legend}


def _lead_over_chance(answer: Answer) -> float:
    """Jev's `confidence` for a choice."""
    chance = 1 / len(answer.probabilities)
    return 1.0 if chance == 1 else max(0.0, (answer.confidence - chance) / (1 - chance))


def _concentration(answer: Answer) -> float:
    """Jev's `confidence` for a score: the spread about the mode, against that of a flat answer."""
    shares = list(answer.probabilities.values())
    flat = sum(abs(level - (len(shares) - 1) / 2) for level in range(len(shares))) / len(shares)
    spread = sum(share * abs(level - int(answer.choice)) for level, share in enumerate(shares))
    return max(0.0, 1 - spread / flat) if flat else 1.0


class _WireAnswer(msgspec.Struct):
    probabilities: dict[str, Share] | None = None
    noul: Share | None = None
    choice: str | None = None
    confidence: Share | None = None
    # Only another scrimp sends these.
    answered_by: str | None = None
    version: object = "1"
    reason: object = None
    note: object = ""


class _Reply(msgspec.Struct):
    answers: dict[str, object]
    model: str | None = None


class _ScoreReply(msgspec.Struct):
    probabilities: dict[str, float] | None = None
    scores: dict[str, float] | None = None


def read_reply(body: object, questions: Mapping[str, Question], name: str) -> dict[str, Answer]:
    """Raises `ValueError` if the body is no reply at all. One bad answer spoils only itself."""
    reply = msgspec.convert(body, _Reply)
    answers = {}
    for key, question in questions.items():
        try:
            answers[key] = _read_answer(reply.answers.get(key), question, reply.model or name)
        except ValueError as error:
            answers[key] = Answer.flat(question, Basis.MALFORMED_ANSWER, name, str(error))
    return answers


def read_score_reply(body: object, question: Question, options: list[str], name: str) -> Answer:
    reply = msgspec.convert(body, _ScoreReply)
    shares = _normalised(reply.probabilities or reply.scores or {}, options)
    probabilities = dict(zip(question.labels, shares, strict=True))
    return Answer(probabilities=probabilities, basis=Basis.UPSTREAM, decider=name)


def _read_answer(value: object, question: Question, model: str) -> Answer:
    given = msgspec.convert(value, _WireAnswer)
    weights = given.probabilities or {}
    if isinstance(question, YesNo) and given.noul is not None:
        weights = {NO: 1 - given.noul, YES: given.noul}
    elif not weights and given.choice in question.labels and given.confidence is not None:
        rest = (1 - given.confidence) / len(question.labels)  # Jev's formula, inverted
        weights = {label: rest + given.confidence * (label == given.choice) for label in question.labels}
    ours = given.answered_by is not None
    return Answer(
        probabilities=dict(zip(question.labels, _normalised(weights, list(question.labels)), strict=True)),
        basis=Basis(str(given.reason)) if ours and given.reason in list(Basis) else Basis.UPSTREAM,
        decider=given.answered_by or model,
        version=str(given.version),
        note=str(given.note) if ours else "",
    )


def _normalised(weights: Mapping[str, float], labels: list[str]) -> list[float]:
    values = [weights.get(label, 0.0) for label in labels]
    total = sum(values)
    if not set(weights) <= set(labels) or min(values) < 0 or not 0 < total < math.inf:
        raise ValueError("the answer has no probabilities for these options")
    return [value / total for value in values]
