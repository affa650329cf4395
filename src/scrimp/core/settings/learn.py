from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from scrimp.core.settings.section import Section


class Pinned(Section, frozen=True):
    """The `[learn.pin]` table: a backend for a slot, whatever the registry says."""

    codec: str | None = None
    compact: str | None = None
    tool_gate: str | None = None
    tier: str | None = None


class LearnSettings(Section, frozen=True):
    """The `[learn]` table."""

    # What makes training worth it.
    min_rows: Annotated[int, Meta(ge=10)] = 40
    min_per_answer: Annotated[int, Meta(ge=2)] = 8
    min_new_rows: Annotated[int, Meta(ge=0)] = 1
    min_days: Annotated[float, Meta(ge=0)] = 7

    seed: int = 0  # of the split
    latency_budget_ms: Annotated[float, Meta(gt=0)] = 350  # for `scrimp models --router`
    pin: Pinned = Pinned()
