"""Settings as people type them, and what each takes, in words."""

from __future__ import annotations

from functools import cache
from typing import Any

from msgspec import inspect

from scrimp.core.settings.schema import Settings

_URL = "a URL that starts with http:// or https://"
_IN_WORDS = {
    "holdout": "a share of the threads, such as 0.1 for 10%",
    "judge.url": f"{_URL}, with no password or query",
    "gateway.url": _URL,
    "judge.key_variable": "the name of a variable, in capitals, and never the key itself",
}


def read_share(typed: str) -> float | None:
    """From `10%` or `0.1`. None for anything else."""
    try:
        share = float(typed.strip().removesuffix("%")) / (100 if "%" in typed else 1)
    except ValueError:
        return None
    return share if 0 <= share <= 1 else None


def parse_value(key: str, written: Any) -> Any:
    """Read a value alike from a file, a variable, a flag or `config set`. The schema then checks it."""
    match _type_of(key), written:
        case inspect.VarTupleType(item_type=inspect.StrType()), str():
            return _split(written)
        case inspect.VarTupleType(item_type=inspect.StrType()), list() | tuple():
            return [part for item in written for part in _parts_of(item, key)]
        case inspect.FloatType(le=1), str() if (share := read_share(written)) is not None:
            return share
        case inspect.EnumType() | inspect.BoolType() | inspect.IntType() | inspect.FloatType(), str():
            return written.strip().lower()
    return written


def _parts_of(item: Any, key: str) -> list[Any]:
    """Split a list's item at its commas. After a command's first word, a comma may be the command's own."""
    if not isinstance(item, str):
        return [item]
    parts = _split(item)
    if key.endswith("_commands") and "," in item and parts and " " in parts[0]:
        return [item, *parts] if key == "codec.exclude_commands" else [item]  # exclude more, but allow less
    return parts


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def what_it_takes(key: str) -> str:
    if key in _IN_WORDS:
        return _IN_WORDS[key]
    if key.startswith("upstreams."):
        return _URL
    match kind := _type_of(key):
        case inspect.BoolType():
            return "true or false"
        case inspect.EnumType():
            return f"one of {', '.join(member.value for member in kind.cls)}"
        case inspect.IntType() | inspect.FloatType():
            return ("a whole number" if isinstance(kind, inspect.IntType) else "a number") + _bounds(kind)
        case inspect.StrType():
            return "a name"
        case inspect.VarTupleType(item_type=inspect.StrType()):
            return "a list, with commas"
    return "a table, which you write in config.toml itself"


@cache
def _type_of(key: str) -> inspect.Type:
    kind = inspect.type_info(Settings)
    for name in key.split("."):
        assert isinstance(kind, inspect.StructType)
        kind = next(field.type for field in kind.fields if field.name == name)
    return kind.types[0] if isinstance(kind, inspect.UnionType) else kind  # the other is None


def _bounds(kind: inspect.IntType | inspect.FloatType) -> str:
    limits = {"over": kind.gt, "at least": kind.ge, "under": kind.lt, "at most": kind.le}
    said = " and ".join(f"{words} {limit:g}" for words, limit in limits.items() if limit is not None)
    return said and f", {said}"
