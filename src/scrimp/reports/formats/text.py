"""Text that survives a paste."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from scrimp.core.text import sanitize
from scrimp.reports.formats.document import Section
from scrimp.reports.units import percent

_WIDTH = 78
_WIDEST_LABEL = 44
_SHARE = len("  -100.0%")


def as_text(sections: Sequence[Section]) -> str:
    return "\n\n".join("\n".join(_lines(section)) for section in sections)


def _lines(section: Section) -> Iterator[str]:
    yield sanitize(section.title)
    for row in section.rows:
        name = sanitize(row.label)
        value = sanitize(row.value).rjust(_WIDEST_LABEL + 14 - len(name) - 2)
        yield f"  {name}  {value}" + ("" if row.share is None else percent(row.share).rjust(_SHARE))
    for note in section.notes:
        yield textwrap.fill(note, _WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
