"""Requests: checked on the way in, written on the way out."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Choice, Content, Question, Score, YesNo

MAX_BODY = 2 * 2**20
MAX_QUESTIONS = 256
MAX_OPTIONS = 255
MAX_LEVELS = 32
_MAX_DEPTH = 32

Location = tuple[str | int, ...]


class InvalidRequestError(ScrimpError):
    def __init__(self, location: Location, message: str, kind: str = "value_error") -> None:
        super().__init__(f"{'.'.join(map(ascii, location)).replace(chr(39), '') or 'the request'}: {message}")
        self.detail = [{"loc": ["body", *location], "msg": message, "type": kind}]


@dataclass(frozen=True, slots=True)
class Request:
    state: Content
    questions: Mapping[str, Question]
    asked_as_bool: frozenset[str] = frozenset()  # oh-my-pi's name for noul; the answer must use it too


def parse_json(body: bytes | str) -> object:
    try:
        return json.loads(body, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError((), f"not valid JSON ({error})", "json_invalid") from error


def read_request(body: object) -> Request:
    fields = _object(body, ())
    if fields.get("assets"):
        raise InvalidRequestError(("assets",), "this judge reads text only")
    state = _content(_required(fields, "state", ()), ("state",))
    asked = _object(_required(fields, "questions", ()), ("questions",))
    check_count(len(asked), MAX_QUESTIONS, ("questions",))
    questions = {key: read_question(one, ("questions", key)) for key, one in asked.items()}
    return Request(state, questions, frozenset(key for key, one in asked.items() if one["type"] == "bool"))


def read_score_request(body: object) -> Request:
    """subproto's shape: one choice, under the key `score`."""
    fields = _object(body, ())
    state, asked = (_optional(fields, name, ()) or "" for name in ("state", "question"))
    return Request(state, {"score": Choice(asked, _options(_required(fields, "options", ()), ("options",)))})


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
