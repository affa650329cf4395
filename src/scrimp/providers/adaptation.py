from __future__ import annotations

from scrimp.providers.dialect import Json
from scrimp.providers.models import Profile

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_SAMPLING = ("temperature", "top_p", "top_k")


class IncompatibleRequestError(Exception):
    """The request means something that the target cannot be asked."""


def nearest_effort(effort: object, target: Profile) -> str | None:
    """The highest that the target takes without exceeding `effort`; None if it takes none."""
    if not target.efforts:
        return None
    if effort in target.efforts:
        return str(effort)
    if effort not in _EFFORTS:
        raise IncompatibleRequestError("an unknown effort")
    lower = _EFFORTS[: _EFFORTS.index(effort)]
    return next((one for one in reversed(target.efforts) if one in lower), target.efforts[0])


def with_effort(holder: Json, key: str, target: Profile) -> Json:
    if holder.get(key) is None:
        return holder
    effort = nearest_effort(holder[key], target)
    return {**holder, key: effort} if effort else without(holder, key)


def within_limits(request: Json, target: Profile, *output_keys: str) -> Json:
    capped = {
        key: target.max_output
        for key in output_keys
        if isinstance(request.get(key), int) and request[key] > target.max_output
    }
    return (request if target.takes_sampling else without(request, *_SAMPLING)) | capped


def without(members: Json, *keys: str) -> Json:
    return {key: value for key, value in members.items() if key not in keys}


def put(members: Json, key: str, value: object) -> Json:
    """An empty value takes the member out."""
    if key not in members or members[key] == value:
        return members
    return {**members, key: value} if value else without(members, key)
