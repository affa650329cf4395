"""What can be applied, and how withheld text can be recovered."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum

from scrimp.core.errors import ScrimpError


class Feature(StrEnum):
    CODEC = "codec"
    TOOL_GATE = "tool_gate"
    COMPACT = "compact"
    CACHE = "cache"
    # These add text, change who answers or spend money, so the user must name them.
    CONTEXT = "context"
    EFFORT = "effort"
    ROUTE = "route"
    KEEPALIVE = "keepalive"


SAFE = frozenset({Feature.CODEC, Feature.TOOL_GATE, Feature.COMPACT, Feature.CACHE})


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
