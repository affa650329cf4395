"""Signals from what a query points at outright: a file, a stack frame, a defined name."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile

from scrimp.graph.roles import Role
from scrimp.graph.search.query import Query

_MAX_NAMESAKES = 8  # a name that more files share points at none of them
_FRAME_DECAY = 0.7


@dataclass(slots=True)
class Definer:
    strength: float = 0.0
    symbols: dict[int, str] = field(default_factory=dict)  # by number, the most telling first


def named_files(db: sqlite3.Connection, query: Query) -> dict[int, float]:
    strengths: dict[int, float] = {}
    for path in query.paths:
        files = _resolve(db, path)
        for file in files:
            strengths[file] = max(strengths.get(file, 0), 1 / len(files))
    crowd = max(1.0, sum(strengths.values())) ** 0.5
    return {file: strength / crowd for file, strength in strengths.items()}


def traceback_files(db: sqlite3.Connection, query: Query) -> dict[int, float]:
    strengths: dict[int, float] = {}
    for depth, files in enumerate(filter(None, (_resolve(db, path) for path in query.frames))):
        for file in files:
            strengths.setdefault(file, _FRAME_DECAY**depth / len(files))
    return strengths


def defining_files(db: sqlite3.Connection, query: Query) -> dict[int, Definer]:
    definers: dict[int, Definer] = defaultdict(Definer)
    for name, weight in query.names.items():
        rows = db.execute(
            "SELECT file, min(number), role FROM symbols JOIN files ON id = file"
            " WHERE short_name = ? AND kind != 'heading' GROUP BY file LIMIT 200",
            (name,),
        ).fetchall()
        rows = [row for row in rows if row[2] == Role.SOURCE or row[2] in query.wanted_roles] or rows
        for file, number, _ in rows if len(rows) <= _MAX_NAMESAKES else ():
            definer = definers[file]
            definer.strength += (1 - definer.strength) * weight / len(rows)
            definer.symbols[number] = name
    return dict(definers)


def _resolve(db: sqlite3.Connection, written: str) -> list[int]:
    """The files whose paths end most like `written`, which may be absolute, partial or a link."""
    parts = [part for part in reversed(written.split("/")) if part not in ("", ".", "..")]
    by_overlap = defaultdict(list)
    for file, path in db.execute(
        "SELECT id, path FROM files WHERE basename = ? AND skipped IS NULL", parts[:1]
    ):
        ours = path.split("/")[::-1]
        overlap = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(parts, ours, strict=False))))
        whole = overlap in (len(parts), len(ours))
        if whole or overlap > 1:  # else it is a namesake in some other project
            by_overlap[overlap, overlap == len(ours)].append(file)
    best = by_overlap[max(by_overlap)] if by_overlap else []
    return best if len(best) <= _MAX_NAMESAKES else []
