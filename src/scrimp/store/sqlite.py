"""What is particular to SQLite: its connections, a full disk, and a file that is deleted while in use."""

import logging
import os
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, QueuePool, Table, create_engine, event
from sqlalchemy.exc import SQLAlchemyError

from scrimp.core.errors import ScrimpError
from scrimp.store import schema

log = logging.getLogger(__name__)

TableRows = dict[Table, list[dict[str, Any]]]

_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_LIVE_TABLES = (schema.pins, schema.continuations, schema.runs, schema.members)


def open_engine(url: URL, is_ours: bool, wait_seconds: float, *, is_exclusive: bool = False) -> Engine:
    """Make an engine. A file that `is_ours` is switched to write-ahead logging."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ScrimpError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and scrimp needs 3.35 or later; "
            "install scrimp with a newer Python, such as one from `uv python install`"
        )
    engine = create_engine(
        url,
        hide_parameters=True,  # they hold tool output, which no error may quote
        poolclass=QueuePool,
        max_overflow=-1,  # no thread waits for a connection
        pool_use_lifo=True,  # a connection loses its cached pages whenever another writes
    )
    event.listen(engine, "connect", partial(_tune, is_ours, wait_seconds, is_exclusive))
    return engine


def _tune(
    is_ours: bool, wait_seconds: float, is_exclusive: bool, connection: sqlite3.Connection, _record: object
) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute(f"PRAGMA busy_timeout={wait_seconds * 1000}")
    try:
        if is_exclusive:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
        connection.execute("PRAGMA schema_version")  # a first read, which fails here if the disk is full
        if is_ours:  # the mode lasts, and a mistyped --store may name another program's file
            connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        # The last pragma does not wait for a lock. Whoever holds it is setting the same, lasting, mode.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            connection.close()
            raise


def fold_log(connection: Connection) -> None:
    """Move the write-ahead log's pages into the file, using the log's own room, which a checkpoint cannot.

    The connection must be exclusive, and is of no use afterwards.
    """
    path, driver = Path(connection.engine.url.database or ""), connection.connection.driver_connection
    assert driver
    image, size = memoryview(driver.serialize()), path.stat().st_size
    with path.open("r+b") as file:
        file.write(image[:size])
        file.flush()
        os.fsync(file.fileno())
        os.truncate(side_files(path)[0], 0)
        file.write(image[size:])
        file.flush()
        os.fsync(file.fileno())


def is_disk_full(error: Exception) -> bool:
    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", None)
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_SHMOPEN)


def side_files(file: Path) -> list[Path]:
    return [file.with_name(file.name + suffix) for suffix in ("-wal", "-shm")]


def read_deleted_file(path: Path, connection: Connection) -> TableRows:
    """Read what running conversations need, through a connection that was open before the file went."""
    log.warning(
        "the store %s was deleted or replaced; its pins, launches and members are carried over, "
        "so that conversations go on unchanged. `scrimp purge` deletes them",
        path,
    )
    rows: TableRows = {}
    for table in _LIVE_TABLES:
        try:
            rows[table] = list(map(dict, connection.execute(table.select()).mappings()))
        except SQLAlchemyError:
            log.error("its table %s is lost: it cannot be read", table.name)
    return {table: found for table, found in rows.items() if found}
