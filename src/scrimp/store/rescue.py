"""Carry what running conversations need from a deleted SQLite file over to the one that takes its place."""

from __future__ import annotations

import logging
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table
from sqlalchemy.exc import SQLAlchemyError

from scrimp.store import schema

log = logging.getLogger(__name__)

Rows = dict[Table, list[dict[str, Any]]]

_NEEDED = (schema.pins, schema.continuations, schema.runs, schema.members)


class OpenFile:
    """A connection that is kept open, since it can still read the file after that is deleted."""

    def __init__(self, path: Path, connection: Connection) -> None:
        self._path, self._connection, self._inode = path, connection, path.stat().st_ino

    @property
    def is_gone(self) -> bool:
        """Whether the path now names another file, or none."""
        try:
            return self._path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True
        except OSError:
            return False

    def rescue(self) -> Rows:
        """Read the needed rows, and close."""
        log.warning(
            "the store %s was deleted or replaced; its pins, launches and members are carried over, "
            "so that conversations go on unchanged. `scrimp purge` deletes them",
            self._path,
        )
        rows: Rows = {}
        with closing(self):
            for table in _NEEDED:
                try:
                    rows[table] = list(map(dict, self._connection.execute(table.select()).mappings()))
                except SQLAlchemyError:
                    log.error("its table %s is lost: it cannot be read", table.name)
        return {table: found for table, found in rows.items() if found}

    def close(self) -> None:
        self._connection.close()
