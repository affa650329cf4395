"""The System One and `/score` wire formats. What comes in is checked, whether a request or a reply."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import NO, YES, Answer, Basis, Choice, Content, Question, Score, YesNo

MAX_BODY = 2 * 2**20
MAX_QUESTIONS = 256
MAX_OPTIONS = 255
MAX_LEVELS = 32
_MAX_DEPTH = 32

Location = tuple[str | int, ...]

# The wire cannot abstain, and oh-my-pi acts at 0.5 or more: "I do not know" must fall just short.
UNKNOWN_NOUL = 0.4999999

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class InvalidRequestError(ScrimpError):
    """A malformed request. `detail` locates the fault, in the form that System One clients expect."""

    def __init__(self, location: Location, message: str, kind: str = "value_error") -> None:
        super().__init__(f"{'.'.join(map(ascii, location)).replace(chr(39), '') or 'the request'}: {message}")
        self.detail = [{"loc": ["body", *location], "msg": message, "type": kind}]


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    """A state, and the questions that are asked about it."""

    state: Content
    questions: Mapping[str, Question]
    asked_as_bool: frozenset[str] = frozenset()  # oh-my-pi's name for noul; the answer must use it too


def parse_json(body: bytes | str) -> object:
    try:
        return json.loads(body, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError((), f"not valid JSON ({error})", "json_invalid") from error


def read_request(body: object) -> JudgeRequest:
    fields = _object(body, ())
    if fields.get("assets"):
        raise InvalidRequestError(("assets",), "this judge reads text only")
    state = _content(_required(fields, "state", ()), ("state",))
    asked = _object(_required(fields, "questions", ()), ("questions",))
    check_count(len(asked), MAX_QUESTIONS, ("questions",))
    questions = {key: read_question(one, ("questions", key)) for key, one in asked.items()}
    return JudgeRequest(
        state, questions, frozenset(key for key, one in asked.items() if one["type"] == "bool")
    )


def read_score_request(body: object) -> JudgeRequest:
    """Read a `/score` request as one choice, under the key `score`."""
    fields = _object(body, ())
    state, asked = (_optional(fields, name, ()) or "" for name in ("state", "question"))
    return JudgeRequest(
        state, {"score": Choice(asked, _options(_required(fields, "options", ()), ("options",)))}
    )


def read_question(value: object, at: Location = ()) -> Question:
    fields = _object(value, at)
    instructions = _optional(fields, "instructions", at) or ""
    inside = (*at, "criteria")
    match _required(fields, "type", at):
        case "choice":
            return Choice(instructions, _options(_object(_required(fields, "criteria", at), inside), inside))
        case "score":
            return Score(instructions, _levels(_required(fields, "criteria", at), inside))
        case "noul" | "bool":
            criteria = _object({} if fields.get("criteria") is None else fields["criteria"], inside)
            yes, no = (_optional(criteria, name, inside) for name in ("true", "false"))
            if not (instructions or yes or no):
                raise InvalidRequestError((*at, "instructions"), "give instructions or criteria", "missing")
            return YesNo(instructions, yes, no)
    raise InvalidRequestError((*at, "type"), "must be choice, noul, bool or score", "union_tag_invalid")


def write_question(question: Question) -> dict[str, object]:
    criteria: object
    if isinstance(question, YesNo):
        criteria = {name: one for name, one in (("true", question.yes), ("false", question.no)) if one}
    else:
        criteria = question.criteria
    fields = {"type": question.type, "instructions": question.instructions, "criteria": criteria}
    return {name: value for name, value in fields.items() if value}


def check_count(count: int, most: int, at: Location) -> None:
    if not 1 <= count <= most:
        raise InvalidRequestError(
            at, f"must have 1 to {most} items, not {count}", "too_long" if count else "too_short"
        )


def _options(value: object, at: Location) -> dict[str, Content | None]:
    if isinstance(value, list) and all(isinstance(label, str) for label in value):
        value = dict.fromkeys(value)
    criteria = _object(value, at)
    check_count(len(criteria), MAX_OPTIONS, at)
    return {label: _optional(criteria, label, at) for label in criteria}


def _levels(value: object, at: Location) -> tuple[Content, ...]:
    if not isinstance(value, list):
        raise InvalidRequestError(at, "must be an array of levels, lowest first", "list_type")
    check_count(len(value), MAX_LEVELS, at)
    return tuple(_content(level, (*at, index)) for index, level in enumerate(value))


def _object(value: object, at: Location) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidRequestError(at, "must be an object", "dict_type")
    return value


def _required(fields: Mapping[str, object], name: str, at: Location) -> object:
    if fields.get(name) is None:
        raise InvalidRequestError((*at, name), "is required", "missing")
    return fields[name]


def _optional(fields: Mapping[str, object], name: str, at: Location) -> Content | None:
    return None if fields.get(name) is None else _content(fields[name], (*at, name))


def _content(value: object, at: Location) -> Content:
    if not isinstance(value, str | dict | list):
        raise InvalidRequestError(at, "must be a string, an object or an array", "type_error")
    level: list[object] = [value]
    for _ in range(_MAX_DEPTH):
        nested = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        if not (level := [child for children in nested for child in children]):
            return value
    raise InvalidRequestError(at, f"is nested more than {_MAX_DEPTH} deep")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def write_reply(request: JudgeRequest, answers: Mapping[str, Answer]) -> dict[str, object]:
    return {
        "model": "+".join(dict.fromkeys(answer.decider for answer in answers.values())),
        "answers": {
            key: _write_answer(question, answers[key], key in request.asked_as_bool)
            | provenance(answers[key])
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


def _write_answer(question: Question, answer: Answer, as_bool: bool) -> dict[str, object]:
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
    """Read another judge's reply. One bad answer spoils only itself; no reply at all raises `ValueError`."""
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
