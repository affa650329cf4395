from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from scrimp.core.settings.section import Section

CommandPattern = Annotated[str, Meta(pattern=r"^\s*[^\s!-]")]  # it starts with a program's name


class GuardRule(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[guard.rules]]` entry. It can only raise a verdict, which is why a project may add one."""

    id: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}$")]
    match: CommandPattern
    reason: Annotated[str, Meta(min_length=1, max_length=200)]
    verdict: Literal["warn", "block"] = "block"


class GuardSettings(Section, frozen=True):
    """The `[guard]` table."""

    project_may_extend: ClassVar[frozenset[str]] = frozenset({"rules"})

    rules: tuple[GuardRule, ...] = ()
    allow_commands: tuple[CommandPattern, ...] = ()
    allow_rules: tuple[str, ...] = ()
    trust_worktrees: bool = False
