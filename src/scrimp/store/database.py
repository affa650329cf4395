"""Connections, transactions and migrations, for SQLite and PostgreSQL alike."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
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
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from scrimp.core.errors import ScrimpError
from scrimp.store.errors import CommitUnknownError, MissingStoreError, NewerSchemaError, StoreError
from scrimp.store.schema import REVISION, metadata

LOCK_WAIT_SECONDS = 2
_MIGRATION_WAIT_SECONDS = 60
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
        self._one_writer = threading.Lock() if self.is_sqlite else nullcontext()
        self._is_migrated = False
        try:
            self._engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url)
        except ImportError as error:
            raise ScrimpError(
                'PostgreSQL needs its driver; in scrimp\'s folder, run `pip install ".[postgres]"`'
            ) from error
        except ArgumentError as error:
            raise ScrimpError(f"cannot use the store {self.name}: {error}") from error
        if location is None:
            metadata.create_all(self._engine)
            self._is_migrated = True

    @contextmanager
    def read(self) -> Iterator[Connection]:
        self.migrate()
        with self._connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = False) -> Iterator[Connection]:
        """One transaction. A `durable` one survives a power cut; any survives a killed process.

        After a `CommitUnknownError` it may still land. After any other `StoreError` it never will.
        """
        self.migrate()
        with self._one_writer, self._connect() as connection:
            if self.is_sqlite:
                if connection.info.get("is_durable") is not durable:
                    connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                    connection.info["is_durable"] = durable
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                _begin_on_postgres(connection)
            yield connection
            try:
                connection.commit()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                raise CommitUnknownError(f"the store {self.name} did not answer a commit") from error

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
        if self._is_migrated:
            return
        with self._one_writer, self._connect() as connection:
            revision = self._revision(connection)
            if revision is None and not self._may_create:
                raise self._missing()
            if revision != REVISION:
                self._upgrade(connection)
        self._is_migrated = True

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            if self._file and not self._is_migrated and not self._file.exists():
                if not self._may_create:
                    raise self._missing()
                os.close(os.open(self._file, os.O_CREAT, 0o600))  # its journals take the same mode
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
            raise StoreError(f"the store {self.name} is unavailable: {cause}") from error

    def _missing(self) -> MissingStoreError:
        return MissingStoreError(f"there is no store at {self.name}; check --store and the `store` setting")

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision and revision > REVISION:
            raise NewerSchemaError(f"the store {self.name} was written by a newer scrimp; upgrade scrimp")
        return revision

    def _upgrade(self, connection: Connection) -> None:
        from alembic import command, config  # slow to import, and rarely needed

        if self.is_sqlite:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_MIGRATION_WAIT_SECONDS * 1000}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            connection.exec_driver_sql(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000}")
        else:
            _begin_on_postgres(connection)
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


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url,
        hide_parameters=True,  # they hold tool output, which no error may quote
        poolclass=QueuePool,
        pool_use_lifo=True,  # a connection loses its cached pages whenever another writes
    )
    event.listen(engine, "connect", _tune_sqlite)
    return engine


def _postgres_engine(url: URL) -> Engine:
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query}),
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",  # a read is one round trip; `write` begins its own transactions
        json_serializer=_strict_json,
        pool_pre_ping=True,  # so that no request fails over a restart that has already ended
        pool_size=_POSTGRES_CONNECTIONS,
        max_overflow=0,
        pool_timeout=_POSTGRES_WAIT_SECONDS,
    )


def _begin_on_postgres(connection: Connection) -> None:
    """Whatever the server's default: whoever loses the race for a pin must then read the winner's."""
    connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")


def _strict_json(value: object) -> str:
    """PostgreSQL refuses NaN and Infinity, so they become null."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _tune_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000}")
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        # This pragma does not wait for a lock. Whoever holds it is setting the same, lasting, mode.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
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
