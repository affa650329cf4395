"""Markdown, for an issue or a chat."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from scrimp.core.text import sanitize
from scrimp.reports.formats.document import Section
from scrimp.reports.units import percent


def as_markdown(title: str, sections: Sequence[Section]) -> str:
    return "\n\n".join([f"# {title}", *(block for section in sections for block in _blocks(section))])


def _blocks(section: Section) -> Iterator[str]:
    yield f"## {section.title}"
    if section.rows:
        lines = ["| | Amount | Share |", "|---|--:|--:|"]
        for row in section.rows:
            share = "" if row.share is None else percent(row.share)
            lines.append(f"| {_literal(row.label) if row.is_name else row.label} | {row.value} | {share} |")
        yield "\n".join(lines)
    yield from section.notes


def _literal(name: str) -> str:
    """A code span: in one, nothing becomes a link, a mention or markup."""
    name = sanitize(name).replace("\\|", "\\ |").replace("|", "\\|")  # a bare bar would end the table's cell
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if "`" in name else f"`{name}`"
