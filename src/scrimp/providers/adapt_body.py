"""Fit a request's bytes. A member that needs no change keeps its own."""

from __future__ import annotations

from collections.abc import Callable

from scrimp.providers.adaptation import IncompatibleRequestError
from scrimp.providers.anthropic import adaptation
from scrimp.providers.dialect import Json
from scrimp.providers.json_spans import skip_space, to_json, value_at, walk_object
from scrimp.providers.models import Profile
from scrimp.providers.openai import adaptation as openai

FITTERS: dict[str, Callable[[Json, Profile], Json]] = {
    "anthropic": adaptation.fit,
    "responses": openai.fit_responses,
    "chat": openai.fit_chat,
}


def fit_body(body: bytes, dialect: str, model: str, target: Profile) -> bytes:
    """`model` is the target's name as the upstream spells it. Raises `IncompatibleRequestError`."""
    request: Json = {}
    raw: dict[str, bytes] = {}

    def member(key: str, at: int) -> int:
        request[key], end = value_at(body, at)
        raw[key] = body[at:end]
        return end

    walk_object(body, skip_space(body, 0), member)
    fitted = FITTERS[dialect](request, target) | {"model": model}
    members = (
        to_json(key) + b":" + (raw[key] if key in raw and request[key] == value else to_json(value))
        for key, value in fitted.items()
    )
    return b"{" + b",".join(members) + b"}"


def can_fit(body: bytes, dialect: str, target: Profile) -> bool:
    try:
        fit_body(body, dialect, target.name, target)
    except IncompatibleRequestError:
        return False
    return True
