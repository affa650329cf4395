"""Originals in PostgreSQL, so that any replica can recover any of them."""

import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection, bindparam, select

from scrimp.core.references import UnknownReferenceError
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import to_bytes
from scrimp.store.database import Database
from scrimp.store.errors import StoreError
from scrimp.store.schema import originals
from scrimp.store.vault import Vault, verified

_ROWS = originals.c
_SELECT = select(_ROWS.data).where(_ROWS.user == bindparam("user"), _ROWS.ref == bindparam("ref"))


class SharedVault(Vault):
    """A vault in the database. The local user also gets plain files, for a sandbox that cannot reach it."""

    def __init__(self, home: Path, database: Database) -> None:
        super().__init__(home)
        self._database = database

    @property
    def was_ever_used(self) -> bool:
        """Another replica may have sent an edit, and with the database away there is no telling."""
        return True

    def mark_used(self) -> None:
        """There is nothing to mark."""

    def put(self, user: str, ref: str, text: str) -> None:
        data, now = to_bytes(text), time.time()
        row = {"user": user, "ref": ref, "at": now, "size": len(data), "data": zlib.compress(data, 3)}
        with self._database.write(durable=True) as connection:
            # A text that is there already stays, and is marked so that a purge under way leaves it.
            connection.execute(self._database.insert_replacing(originals, "at"), row)
            if _read(connection, user, ref) != data:
                raise StoreError(f"the original {ref} does not read back exactly")
        if user == LOCAL_USER:
            super().put(user, ref, text)

    def has(self, user: str, ref: str) -> bool:
        with self._database.read() as connection:
            return connection.scalar(select(_ROWS.ref).filter_by(user=user, ref=ref)) is not None

    def get(self, user: str, ref: str) -> str:
        with self._database.read() as connection:
            data = _read(connection, user, ref)
        if data is None:
            raise UnknownReferenceError(f"no original {ref} in {self._database.name}; check the reference")
        return verified(ref, data)

    def untouched_since(self, user: str, since: float) -> Iterator[tuple[str, int]]:
        query = select(_ROWS.ref, _ROWS.size).where(_ROWS.user == user, _ROWS.at < since)
        with self._database.read() as connection:
            return iter([(ref, size) for ref, size in connection.execute(query)])

    def remove(self, user: str, ref: str, untouched_since: float) -> None:
        with self._database.write() as connection:
            connection.execute(
                originals.delete().filter_by(user=user, ref=ref).where(_ROWS.at < untouched_since)
            )
        super().remove(user, ref, untouched_since)


def _read(connection: Connection, user: str, ref: str) -> bytes | None:
    stored = connection.scalar(_SELECT, {"user": user, "ref": ref})
    try:
        return None if stored is None else zlib.decompress(stored)
    except zlib.error:
        return b""  # matches no reference, so it is reported as damaged
