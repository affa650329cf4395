"""What every format prints: sections of labelled figures."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    value: str
    share: float | None = None  # printed beside the value, and drawn as a bar
    is_name: bool = False  # the label comes from outside


@dataclass(frozen=True, slots=True)
class Section:
    key: str
    title: str
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # our own words alone; commands stand in backticks
