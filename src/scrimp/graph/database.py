"""The index file. It can always be rebuilt, so it has a format number and no migrations."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from scrimp.core.errors import ScrimpError

FORMAT = 3  # raise it when the schema, the terms or what is read from a file changes
_SEARCHABLE = (2, FORMAT)  # a saved index cannot be rebuilt, and format 2 has the same schema
_APPLICATION = int.from_bytes(b"scrg")
_PATIENCE_SECONDS = 60.0
_HURRY_SECONDS = 0.25

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, skipped TEXT,
    basename TEXT NOT NULL, role TEXT NOT NULL, reference_count INT NOT NULL, import_count INT NOT NULL,
    path_length INT NOT NULL, names_length INT NOT NULL, body_length INT NOT NULL
);
CREATE INDEX IF NOT EXISTS files_by_basename ON files (basename);
CREATE TABLE IF NOT EXISTS terms (file INTEGER PRIMARY KEY, counts BLOB NOT NULL, phrases BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS symbols (
    file INT, number INT, name TEXT, kind TEXT, first_line INT, last_line INT, short_name TEXT,
    PRIMARY KEY (file, number)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS symbols_by_name ON symbols (short_name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (path, names, body, tokenize = 'ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (words, 'col');
CREATE VIRTUAL TABLE IF NOT EXISTS links USING fts5 (uses, imports, tokenize = "ascii tokenchars '_'");
CREATE VIRTUAL TABLE IF NOT EXISTS linked USING fts5vocab (links, 'col');
CREATE TABLE IF NOT EXISTS finished (once INTEGER PRIMARY KEY);  -- has a row when a first pass has ended
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def open_for_writing(file: Path) -> sqlite3.Connection:
    """Open scrimp's own index, starting afresh when it is missing, of another format or not an index."""
    if file.exists() and file.stat().st_size and index_format(file) != FORMAT:
        file.unlink(missing_ok=True)
    file.touch(mode=0o600)
    connection = _connect(file, "rw")
    connection.execute("PRAGMA synchronous = OFF")
    if not connection.execute("PRAGMA user_version").fetchone()[0]:
        connection.executescript(_SCHEMA)
    return connection


def open_for_reading(file: Path) -> sqlite3.Connection:
    if not file.is_file() or index_format(file) not in _SEARCHABLE:
        raise ScrimpError(
            f"{file} is not an index that this version can read; make one with `scrimp graph --save FILE`"
        )
    return _connect(file, "ro")


def open_if_finished(file: Path) -> sqlite3.Connection | None:
    """For a caller that cannot wait: it gives up on a lock after a moment."""
    if not file.is_file() or index_format(file, _HURRY_SECONDS) != FORMAT:
        return None
    with ExitStack() as unless_kept:
        connection = unless_kept.enter_context(closing(_connect(file, "ro", _HURRY_SECONDS)))
        if not connection.execute("SELECT 1 FROM finished").fetchall():
            return None
        unless_kept.pop_all()
        return connection


def index_format(file: Path, patience: float = _PATIENCE_SECONDS) -> int | None:
    """None for a file that is not one of our indexes."""
    connection = _connect(file, "rw", patience)  # so SQLite can undo a killed writer; read-only files open
    try:
        ours = connection.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION
        return int(connection.execute("PRAGMA user_version").fetchone()[0]) if ours else None
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return None
    finally:
        connection.close()


@contextmanager
def explained(file: Path, disposable: bool = False) -> Iterator[None]:
    """Turn a fault of the index file into an error for a person."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if disposable and getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
            file.unlink(missing_ok=True)
            raise ScrimpError(f"the index {file} was damaged, and is now deleted; try again") from error
        raise ScrimpError(
            f"cannot use the index {file} ({error}); check its folder, or run `scrimp graph --rebuild`"
        ) from error


def _connect(file: Path, mode: str, patience: float = _PATIENCE_SECONDS) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode={mode}", uri=True, timeout=patience)
