"""The names in tabular data: tables of SQL, columns of CSV and TSV. Each comes with its line."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

_SQL_TOKEN = re.compile(
    r"'[^']*'|--.*|/\*(?s:.*?)(?:\*/|\Z)|\bfrom\s+stdin;(?s:.*?)(?:\n\\\.|\Z)"  # values, to pass over
    r"|\b(?:table|view|into|from|join|references|(?<!on )(?<!do )update)\s+"
    r"(?:if\s+(?:not\s+)?exists\s+)?(?:only\s+)?"
    r"""(?P<table>[\w."`\[\]]+)""",
    re.IGNORECASE,
)
_ROWS_SAMPLED = 30
_VALUE = re.compile(r"(?!(19|20)\d\d$)[\W\d]*\d[\W\d]*|\S+@\S+")  # a number, date or address; a year may head


def sql_tables(text: str) -> Iterator[tuple[str, int]]:
    line, counted = 1, 0
    for token in _SQL_TOKEN.finditer(text):
        if token["table"]:
            line += text.count("\n", counted, token.start())
            counted = token.start()
            yield re.sub(r'["`\[\]]', "", token["table"]), line


def csv_columns(text: str) -> Iterator[tuple[str, int]]:
    """The header is the first row that fills the table's width, which passes over titles and notes."""
    rows = max((_sample(text, delimiter) for delimiter in "\t;,|"), key=_regularity)
    width = _usual_width(rows)
    filled = max((sum(map(bool, cells)) for cells, _ in rows if len(cells) >= width), default=0)
    for cells, line in rows:
        names = [cell for cell in cells if cell]
        unnamed_index = not cells[0] and len(names) > 1
        if len(names) + unnamed_index >= min(width, filled):
            if not any(_VALUE.fullmatch(name[:100]) for name in names):  # else the file has no header
                yield from ((name, line) for name in names)
            return


def _sample(text: str, delimiter: str) -> list[tuple[list[str], int]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):
        for row in islice(reader, _ROWS_SAMPLED):
            cells = [" ".join(cell.split()) for cell in row]
            if any(cells):
                rows.append((cells, reader.line_num))
    return rows


def _usual_width(rows: list[tuple[list[str], int]]) -> int:
    widths = Counter(len(cells) for cells, _ in rows)
    return max(widths, key=lambda width: (widths[width] * width, width), default=0)


def _regularity(rows: list[tuple[list[str], int]]) -> tuple[int, int]:
    width = _usual_width(rows)
    return (sum(len(cells) == width for cells, _ in rows) if width > 1 else 0), width
