"""Exchanges that the ledger could not take, kept as files in the home until it can.

A file never changes, and the ledger ignores an exchange that it has. So any process may book any file.
"""

from __future__ import annotations

import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from scrimp.core.exchanges import Exchange
from scrimp.core.home import write_private
from scrimp.core.text import digest

log = logging.getLogger(__name__)

Row = tuple[str, Exchange]  # with its user


class Spool:
    def __init__(self, home: Path, store_name: str) -> None:
        self.folder = home / "unbooked"
        # A home may serve several stores, and may be moved with its own.
        self._prefix = digest(store_name.removeprefix(str(home))).hex()[:8]
        self._known: set[Path] = set()

    def add(self, rows: Sequence[Row]) -> None:
        """Write the rows durably. Raises `OSError`."""
        path = self.folder / f"{self._prefix}-{secrets.token_hex(8)}.json"
        write_private(path, msgspec.json.encode(rows))
        self._known.add(path)

    def read_new(self) -> list[Row]:
        """Read the files that other processes have left since the last call."""
        rows: list[Row] = []
        for path in set(self.folder.glob(f"{self._prefix}-*.json")) - self._known:
            try:
                rows += msgspec.json.decode(path.read_bytes(), type=list[Row])
            except OSError:  # another process has just booked it, or a later call can read it
                continue
            except msgspec.DecodeError:
                log.error("the spend in %s is lost: the file is damaged", path)
            self._known.add(path)
        return rows

    def clear(self) -> None:
        """Delete the files that were added or read here, once their rows are booked."""
        while self._known:
            with suppress(OSError):  # booking it again does no harm
                self._known.pop().unlink()
