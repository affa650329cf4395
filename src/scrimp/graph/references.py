"""Signals from references: the files, stack frames and names in a query, and what the best matches call."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from scrimp.graph.files import FileRole
from scrimp.graph.query import Query

_MAX_NAMESAKES = 8  # a name that more files share points at none of them
_IN_FEW_WORDS = 3.0  # an issue names files in passing; "fix cart.py" means that file
_INNERMOST_FRAME = 0.5
_FRAME_DECAY = 0.7


class Mention(NamedTuple):
    """How strongly a query names a file."""

    strength: float = 0.0
    reason: str = ""


@dataclass(slots=True)
class Definer:
    """How strongly a file defines the names in a query."""

    strength: float = 0.0
    symbols: dict[int, str] = field(default_factory=dict)  # by number, the most telling first


def named_files(db: sqlite3.Connection, query: Query) -> dict[int, Mention]:
    """The files that the query names. A path counts for more than a stack frame, and inner frames most."""
    mentions: dict[int, Mention] = {}
    for depth, files in enumerate(filter(None, (_resolve(db, path) for path in query.frames))):
        for file in files:
            strength = _INNERMOST_FRAME * _FRAME_DECAY**depth / len(files)
            mentions.setdefault(file, Mention(strength, "in the traceback"))
    meanings = sorted((_resolve(db, path) for path in query.paths), key=len, reverse=True)
    named = {file: 1 / len(files) for files in meanings for file in files}
    weight = (_IN_FEW_WORDS if query.few_words else 1.0) / max(1.0, sum(named.values())) ** 0.5
    for file, share in named.items():
        mentions[file] = max(mentions.get(file, Mention()), Mention(share * weight, "named in the query"))
    return mentions


def defining_files(db: sqlite3.Connection, query: Query) -> dict[int, Definer]:
    """The files that define the query's names. `Cart.total` is stronger evidence than a bare name."""
    places = {name: _definitions(db, name, query) for name in query.names}
    claims = [
        (f"{owner}.{name}", 1.0, {file: at for file, at in places[name].items() if file in places[owner]})
        for owner, name in query.members
    ]
    claims += [(name, weight, places[name]) for name, weight in query.names.items()]
    definers: dict[int, Definer] = defaultdict(Definer)
    for name, weight, numbers in claims:
        for file, number in numbers.items() if len(numbers) <= _MAX_NAMESAKES else ():
            definer = definers[file]
            definer.strength += (1 - definer.strength) * weight / len(numbers)
            definer.symbols.setdefault(number, name)
    return dict(definers)


def _definitions(db: sqlite3.Connection, name: str, query: Query) -> dict[int, int]:
    """By file, the number of a symbol called `name`. Tests and the like count only when nothing else does."""
    rows = db.execute(
        "SELECT file, min(number), role FROM symbols JOIN files ON id = file"
        " WHERE short_name = ? AND kind != 'heading' GROUP BY file LIMIT 200",
        (name,),
    ).fetchall()
    rows = [row for row in rows if row[2] == FileRole.SOURCE or row[2] in query.wanted_roles] or rows
    return {file: number for file, number, _ in rows}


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


def called_files(
    db: sqlite3.Connection, callers: Mapping[int, float], candidates: Collection[int]
) -> dict[int, float]:
    """How far `callers`, each with its weight, rely on what each candidate defines.

    An issue names what its author called, and the fault often lies one call deeper.
    """
    users = defaultdict(list)
    for caller in callers:
        for name in db.execute("SELECT uses FROM links WHERE rowid = ?", (caller,)).fetchone()[0].split():
            users[name].append(caller)
    definers = db.execute(
        "SELECT short_name, json_group_array(DISTINCT file) FROM symbols JOIN files ON id = file"
        " WHERE short_name IN (SELECT value FROM json_each(?)) AND role = ?"
        " GROUP BY short_name HAVING count(DISTINCT file) <= ?",
        (json.dumps(list(users)), FileRole.SOURCE, _MAX_NAMESAKES),
    )
    reliance: dict[int, float] = defaultdict(float)
    for name, listed in definers.fetchall():
        files = json.loads(listed)
        for file in filter(candidates.__contains__, files):
            weight = sum(callers[caller] for caller in users[name] if caller != file)
            if weight:
                reliance[file] += weight / len(files) / _popularity(db, name) ** 0.5
    return {file: math.log1p(total) for file, total in reliance.items()}


def _popularity(db: sqlite3.Connection, name: str) -> int:
    """How many files use the name. What every file calls says little about any of them."""
    row = db.execute("SELECT doc FROM linked WHERE term = lower(?) AND col = 'uses'", (name,)).fetchone()
    return int(row[0]) if row else 1
