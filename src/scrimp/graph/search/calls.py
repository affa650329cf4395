"""The signal from references. An issue names what its author called; the fault often lies one call deeper."""

from __future__ import annotations

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping

from scrimp.graph.roles import Role
from scrimp.graph.search.pointers import MAX_NAMESAKES


def called_files(
    db: sqlite3.Connection, callers: Mapping[int, float], candidates: Collection[int]
) -> dict[int, float]:
    """How far `callers`, each with its weight, rely on what each candidate defines."""
    users = defaultdict(list)
    for caller in callers:
        for name in db.execute("SELECT uses FROM links WHERE rowid = ?", (caller,)).fetchone()[0].split():
            users[name].append(caller)
    definers = db.execute(
        "SELECT short_name, json_group_array(DISTINCT file) FROM symbols JOIN files ON id = file"
        " WHERE short_name IN (SELECT value FROM json_each(?)) AND role = ?"
        " GROUP BY short_name HAVING count(DISTINCT file) <= ?",
        (json.dumps(list(users)), Role.SOURCE, MAX_NAMESAKES),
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
    """What every file calls says little about any of them."""
    row = db.execute("SELECT doc FROM linked WHERE term = lower(?) AND col = 'uses'", (name,)).fetchone()
    return int(row[0]) if row else 1
