"""Connections, transactions and migrations, for SQLite and PostgreSQL alike."""

from __future__ import annotations

import json
import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Insert,
    QueuePool,
    Table,
    create_engine,
    event,
    inspect,
    make_url,
    text,
)
from sqlalchemy.exc import ArgumentError, DataError, IntegrityError, OperationalError, SQLAlchemyError

from scrimp.core.errors import ScrimpError
from scrimp.core.home import make_private, private_folder
from scrimp.store.errors import BadRowError, DiskFullError, MissingStoreError, NewerSchemaError, StoreError
from scrimp.store.rescue import OpenFile, Rows
from scrimp.store.schema import REVISION, metadata

LOCK_WAIT_SECONDS = 2
_SHORT_WAIT_SECONDS = 0.2  # for a lock, just after a full wait has failed
_STATEMENT_SECONDS, _PATIENT_STATEMENT_SECONDS = 4, 600
_SILENCE_SECONDS = 1  # how long a server that gave no answer is not asked again
_MIGRATION_WAIT_SECONDS = 10
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_MIGRATION_LOCK = 0x5C21
_POSTGRES_CONNECTIONS = 8  # of one process, at most
_POSTGRES_WAIT_SECONDS = 5
# A host that has gone silent must fail a query, not hold it. The URL's own options win.
_POSTGRES_OPTIONS = {
    "application_name": "scrimp",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}


class Database:
    def __init__(
        self, location: str | Path | None, *, may_create: bool = True, is_patient: bool = False
    ) -> None:
        """With no `location`, it is an empty database in memory."""
        url = _url_of(location or Path(":memory:"))
        self._may_create = may_create
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = url.database if self.is_sqlite else url.set(query={}).render_as_string(hide_password=True)
        self._file = Path(url.database or "") if self.is_sqlite and location else None
        # SQLite's own wait for a lock sleeps in long steps; our threads queue on this instead.
        self._one_writer = threading.Lock()
        self._is_migrated = self._is_readable = False
        self._one_user, self._local = threading.Lock(), threading.local()  # see `_alone`
        self._open_file: OpenFile | None = None
        self._holding = threading.Lock()
        self._rescued: Rows = {}
        self._locked_until = self._silent_until = 0.0
        seconds = _PATIENT_STATEMENT_SECONDS if is_patient else _STATEMENT_SECONDS
        try:
            self._engine = (
                _sqlite_engine(url, may_create) if self.is_sqlite else _postgres_engine(url, seconds)
            )
        except ImportError as error:
            raise ScrimpError(
                'PostgreSQL needs its driver; in scrimp\'s folder, run `pip install ".[postgres]"`'
            ) from error
        except ArgumentError as error:
            raise ScrimpError(f"cannot use the store {self.name}: {error}") from error
        if location is None:
            metadata.create_all(self._engine)
            self._is_migrated = self._is_readable = True

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            if not self._is_readable or self._is_gone:
                self.migrate()
        except StoreError:
            # Pins still replay from an older schema that cannot be migrated just now.
            if not self._is_readable or self._is_gone:
                raise
        with self._connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = False) -> Iterator[Connection]:
        """One transaction. A `durable` one survives a power cut; any survives a killed process.

        On PostgreSQL, a commit whose answer is lost raises `StoreError` and may land all the same.
        """
        self.migrate()
        with self._turn() as seconds, self._connect() as connection:
            if self.is_sqlite and connection.info.get("is_durable") is not durable:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                connection.info["is_durable"] = durable
            self._begin(connection, seconds)
            yield connection
            connection.commit()

    @contextmanager
    def write_in_place(self) -> Iterator[Connection]:
        """One SQLite transaction that needs no free space. A power cut during it can damage the file."""
        with self._in_place() as connection:
            self._begin(connection, LOCK_WAIT_SECONDS)
            yield connection
            connection.commit()

    def compact(self) -> None:
        """Give SQLite's free pages back to the disk and empty its log, since both can hold deleted text."""
        if not self._file:
            return
        try:
            with self.read() as connection:
                connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise self._unavailable("database is locked")
        except DiskFullError:
            with self._in_place() as connection:
                connection.exec_driver_sql("VACUUM")

    def insert_new(self, table: Table) -> Insert:
        """An insert that leaves an existing row as it is."""
        return _insert_new(table, self.is_sqlite)

    def insert_adding(self, table: Table, *columns: str) -> Insert:
        """An insert that adds `columns` to those of an existing row."""
        return _upsert(table, columns, self.is_sqlite, adds=True)

    def insert_replacing(self, table: Table, *columns: str) -> Insert:
        """An insert that sets `columns` in an existing row."""
        return _upsert(table, columns, self.is_sqlite, adds=False)

    def ping(self) -> None:
        with self.read() as connection:
            self._revision(connection)

    def migrate(self) -> None:
        if self._is_migrated and not self._is_gone:
            return
        with self._turn() as seconds:
            if self._is_gone:
                self._leave_old_file()
            self._prepare_file()
            with self._connect() as connection:
                revision = self._revision(connection)
                if revision is None and not self._may_create:
                    raise self._missing()
                self._is_readable = revision is not None and not self._rescued
                if revision != REVISION:  # with no schema yet, the lock's holder is making it
                    self._upgrade(connection, seconds if revision else _MIGRATION_WAIT_SECONDS)
                if self._rescued:
                    self._begin(connection, seconds)
                    for table, rows in self._rescued.items():
                        connection.execute(self.insert_new(table), rows)
                    connection.commit()
                self._rescued, self._is_migrated, self._is_readable = {}, True, True

    def close(self) -> None:
        if open_file := self._open_file:
            self._open_file, self._is_migrated = None, False
            open_file.close()
        self._engine.dispose()

    @property
    def _is_gone(self) -> bool:
        return (open_file := self._open_file) is not None and open_file.is_gone

    def _hold_file(self) -> None:
        if self._file and self._may_create and not self._open_file:
            with self._holding:
                self._open_file = self._open_file or OpenFile(self._file, self._engine.connect())

    def _leave_old_file(self) -> None:
        assert self._open_file and self._file
        self._is_migrated = self._is_readable = False
        self._rescued = self._open_file.rescue() | self._rescued
        self.close()
        with suppress(OSError):  # the next step names the cause
            if not self._file.exists():
                private_folder(self._file.parent)
                for path in _side_files(self._file):  # they would be read as the new file's
                    path.unlink(missing_ok=True)

    def _prepare_file(self) -> None:
        if not self._file:
            return
        try:
            if not self._file.exists():
                if not self._may_create:
                    raise self._missing()
                self._file.touch(0o600)  # its side files take the same mode
            if self._may_create and self._file.is_file():
                for path in (self._file, *_side_files(self._file)):
                    make_private(path)
        except OSError as error:
            raise self._unavailable(str(error.strerror)) from error

    @contextmanager
    def _turn(self) -> Iterator[float]:
        """Queue behind this process's other SQLite writers, and yield what is left of the wait for a lock.

        Once a full wait has failed, the next ones are short, so that queued requests' waits do not add up.
        """
        started = time.monotonic()
        seconds = _SHORT_WAIT_SECONDS if started < self._locked_until else LOCK_WAIT_SECONDS
        try:
            with ExitStack() as held:
                if self.is_sqlite:
                    if not self._one_writer.acquire(timeout=seconds):
                        raise self._unavailable("database is locked")
                    held.callback(self._one_writer.release)
                yield max(started + seconds - time.monotonic(), 0.001)
        except StoreError:
            if time.monotonic() - started >= 0.9 * LOCK_WAIT_SECONDS:
                self._locked_until = time.monotonic() + LOCK_WAIT_SECONDS
            raise

    def _begin(self, connection: Connection, seconds: float) -> None:
        milliseconds = math.ceil(seconds * 1000)
        if not self.is_sqlite:
            # Whatever the server's default: whoever loses the race for a pin must then read the winner's.
            begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {milliseconds}"
            connection.exec_driver_sql(begin)
            return
        connection.exec_driver_sql(f"PRAGMA busy_timeout={milliseconds}")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000}")

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        if time.monotonic() < self._silent_until:
            raise self._unavailable("it gives no answer")
        if outer := getattr(self._local, "connection", None):  # it would shut out a second one
            yield outer
            return
        try:
            with ExitStack() as held:
                try:
                    connection = held.enter_context(self._engine.connect())
                except OperationalError as error:
                    if not _is_disk_full(error):
                        raise
                    connection = held.enter_context(self._alone())
                else:
                    self._hold_file()
                yield connection
        except (SQLAlchemyError, sqlite3.Error, OSError) as error:
            cause = getattr(error, "orig", None) or error
            if type(cause).__name__ == "ConnectionTimeout":  # by name, since the driver is optional
                self._silent_until = time.monotonic() + _SILENCE_SECONDS
            if _is_disk_full(error):
                problem = f"the store {self.name} cannot be written: its disk is full"
                raise DiskFullError(f"{problem}; free some space, or run `scrimp purge`") from error
            if isinstance(error, DataError | IntegrityError):
                raise BadRowError(f"the store {self.name} refused a row: {type(cause).__name__}") from error
            raise self._unavailable(str(cause).partition("\n")[0]) from error

    @contextmanager
    def _alone(self) -> Iterator[Connection]:
        """Connect on a full disk, where SQLite cannot make the index that its connections share.

        This connection keeps the index in memory. It shuts out all others, so it lasts for one use.
        """
        if not self._one_user.acquire(timeout=LOCK_WAIT_SECONDS):
            raise self._unavailable("its disk is full")
        try:
            engine = _sqlite_engine(self._engine.url, self._may_create, is_exclusive=True)
            try:
                with engine.connect() as connection:
                    self._local.connection = connection
                    yield connection
            finally:
                self._local.connection = None
                engine.dispose()
        finally:
            self._one_user.release()

    @contextmanager
    def _in_place(self) -> Iterator[Connection]:
        """Connect with the journal in memory. No other process may have the file open."""
        self.close()
        try:
            with self._alone() as connection:
                try:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                except OperationalError as error:
                    if not _is_disk_full(error):
                        raise
                    _fold_log(connection)
            with self._alone() as connection:
                for setting in ("journal_mode=MEMORY", "temp_store=MEMORY", "cache_spill=OFF"):
                    connection.exec_driver_sql(f"PRAGMA {setting}")
                yield connection
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        except (SQLAlchemyError, OSError) as error:
            problem = f"the disk of {self.name} is full ({getattr(error, 'orig', error)})"
            raise DiskFullError(f"{problem}; run `scrimp stop` or free some space, and try again") from error

    def _unavailable(self, cause: str) -> StoreError:
        return StoreError(f"the store {self.name} is unavailable: {cause}")

    def _missing(self) -> MissingStoreError:
        return MissingStoreError(f"there is no store at {self.name}; check --store and the `store` setting")

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision and revision > REVISION:
            raise NewerSchemaError(f"the store {self.name} was written by a newer scrimp; upgrade scrimp")
        return revision

    def _upgrade(self, connection: Connection, seconds: float) -> None:
        from alembic import command, config  # slow to import, and rarely needed

        self._begin(connection, seconds)
        if not self.is_sqlite:
            connection.execute(text("SELECT pg_advisory_xact_lock(:id)"), {"id": _MIGRATION_LOCK})
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "scrimp.store:migrations")
        command.upgrade(settings, "head")
        connection.commit()


def _url_of(location: str | Path) -> URL:
    if isinstance(location, Path):
        return URL.create("sqlite", database=str(location))
    try:
        url = make_url(location)
        url = url.set(drivername="postgresql") if url.drivername == "postgres" else url
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql") or not url.database:
        raise ScrimpError("the store must be a URL such as sqlite:////path/file.db or postgresql://host/name")
    return url


def _fold_log(connection: Connection) -> None:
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
        os.truncate(_side_files(path)[0], 0)
        file.write(image[size:])
        file.flush()
        os.fsync(file.fileno())


def _is_disk_full(error: Exception) -> bool:
    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", None)
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_SHMOPEN)


def _side_files(file: Path) -> list[Path]:
    return [file.with_name(file.name + suffix) for suffix in ("-wal", "-shm")]


def _sqlite_engine(url: URL, is_ours: bool, *, is_exclusive: bool = False) -> Engine:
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
    event.listen(engine, "connect", partial(_tune_sqlite, is_ours, is_exclusive))
    return engine


def _postgres_engine(url: URL, statement_seconds: int) -> Engine:
    from scrimp.store.postgres import connect

    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query}),
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",  # a read is one round trip; `write` begins its own transactions
        json_serializer=_strict_json,
        pool_pre_ping=True,  # so that no request fails over a restart that has already ended
        pool_size=_POSTGRES_CONNECTIONS,
        max_overflow=0,
        pool_timeout=_POSTGRES_WAIT_SECONDS,
    )
    event.listen(
        engine,
        "do_connect",
        lambda _dialect, _record, arguments, options: connect(statement_seconds, *arguments, **options),
    )
    return engine


def _strict_json(value: object) -> str:
    """PostgreSQL refuses NaN and Infinity, so they become null."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _tune_sqlite(is_ours: bool, is_exclusive: bool, connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000}")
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


@cache
def _insert_new(table: Table, is_sqlite: bool) -> Insert:
    if is_sqlite:
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table).on_conflict_do_nothing()
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table).on_conflict_do_nothing()


@cache
def _upsert(table: Table, columns: tuple[str, ...], is_sqlite: bool, adds: bool) -> Insert:
    insert = import_module(f"sqlalchemy.dialects.{'sqlite' if is_sqlite else 'postgresql'}").insert(table)
    new = insert.excluded
    values = {name: table.c[name] + new[name] if adds else new[name] for name in columns}
    statement: Insert = insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)
    return statement
