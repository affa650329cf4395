"""Read a whole store, to find damage that no request has met yet. It changes no data."""

from __future__ import annotations

import time
from typing import NamedTuple

from sqlalchemy import select

from scrimp.core.errors import ScrimpError
from scrimp.store.errors import StoreError
from scrimp.store.pins import decode_pin
from scrimp.store.schema import pins
from scrimp.store.store import Store

_SECONDS_TO_PIN = 60  # an original is written before its pin


class Examined(NamedTuple):
    pins: int
    originals: int
    lost: list[str]  # references that a pin names, and that do not expand
    unclaimed: int  # originals that no pin names


def examine(store: Store, user: str) -> Examined:
    database, count, refs = store.database, 0, set[str]()
    settled = {ref for ref, _ in store.vault.untouched_since(user, time.time() - _SECONDS_TO_PIN)}
    with database.read() as connection:
        if (
            database.is_sqlite
            and (said := connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()) != "ok"
        ):
            raise StoreError(f"the store {database.name} is damaged ({' '.join(str(said).split())})")
        for pin in map(decode_pin, connection.scalars(select(pins.c.pin).where(pins.c.user == user))):
            count += 1
            refs.update(filter(None, [pin.ref, *(stub.ref for stub in pin.stubs if stub.shown)]))
    with database.write():
        pass
    lost = [ref for ref in sorted(refs) if not _expands(store, user, ref)]
    return Examined(count, len(refs), lost, len(settled - refs))


def _expands(store: Store, user: str, ref: str) -> bool:
    try:
        store.vault.get(user, ref)
    except ScrimpError:
        return False
    return True
