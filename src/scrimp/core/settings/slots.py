from __future__ import annotations

from typing import Annotated, ClassVar

from msgspec import Meta

from scrimp.core.settings.section import Section


class ToolGateSettings(Section, frozen=True):
    """The `[tool_gate]` table. In a tool's name, `*` is a wildcard."""

    project_may_extend: ClassVar[frozenset[str]] = frozenset({"keep"})

    keep: tuple[str, ...] = ()  # never deferred or removed
    removable: tuple[str, ...] = ()  # may be left out altogether, where no search could bring them back
    judge: bool = False  # ask the judge which tools a task needs, where the gate is applied


class EffortSettings(Section, frozen=True):
    """The `[effort]` table."""

    confidence: Annotated[float, Meta(ge=0, le=1)] = 0.8  # that a turn is small, before its effort is lowered


class ContextSettings(Section, frozen=True):
    """The `[context]` table."""

    files: Annotated[int, Meta(ge=1, le=10)] = 3  # the most that one note names
