"""The guard's own data, read once and checked against its types."""

from __future__ import annotations

from importlib.resources import files
from typing import TypeVar

import msgspec

T = TypeVar("T")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a data file. A misspelt key is an error."""


def load(name: str, shape: type[T]) -> T:
    return msgspec.toml.decode((files(__package__) / "data" / f"{name}.toml").read_bytes(), type=shape)


def family_names() -> list[str]:
    folder = files(__package__) / "data" / "families"
    return sorted(file.name.removesuffix(".toml") for file in folder.iterdir() if file.name.endswith(".toml"))
