"""What can be applied, and how withheld text can be recovered."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum

from scrimp.core.errors import ScrimpError


class Feature(StrEnum):
    CODEC = "codec"


SAFE = frozenset({Feature.CODEC})


class Recovery(StrEnum):
    MCP = "mcp"
    SHELL = "shell"
    NONE = "none"


def parse_features(names: Iterable[str]) -> frozenset[Feature]:
    groups = {"safe": SAFE, "none": frozenset[Feature](), **{f.value: frozenset({f}) for f in Feature}}
    chosen: set[Feature] = set()
    for name in filter(None, (name.strip().lower() for name in names)):
        if name not in groups:
            raise ScrimpError(f"unknown feature {name!r}; choose from {', '.join(groups)}")
        chosen |= groups[name]
    return frozenset(chosen)
