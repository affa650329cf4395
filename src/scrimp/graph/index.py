"""The SQLite file that holds an index. It can be rebuilt, so it has a format number and no migrations."""

import os
import signal
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread

from scrimp.core.errors import ScrimpError
from scrimp.graph.document import Document, read_document
from scrimp.graph.files import list_files, role_of

FORMAT = 3  # raise it when the schema, the terms or what is read from a file changes
_SEARCHABLE = (2, FORMAT)  # a saved index cannot be rebuilt, and format 2 has the same schema
_APPLICATION = int.from_bytes(b"scrg")
_LOCK_TIMEOUT_SECONDS = 60.0
_SHORT_TIMEOUT_SECONDS = 0.25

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

Progress = Callable[[int, int], None]  # files done, files to do

MAX_FILES = 100_000
_BATCH = 64  # files a transaction: an interrupted run keeps its work, and readers get a turn
_MIN_FILES_FOR_WORKERS = 500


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
    """Open an index that has been built, or return None. It waits only a moment for a lock."""
    if not file.is_file() or index_format(file, _SHORT_TIMEOUT_SECONDS) != FORMAT:
        return None
    with ExitStack() as unless_kept:
        connection = unless_kept.enter_context(closing(_connect(file, "ro", _SHORT_TIMEOUT_SECONDS)))
        if not connection.execute("SELECT 1 FROM finished").fetchall():
            return None
        unless_kept.pop_all()
        return connection


def index_format(file: Path, timeout: float = _LOCK_TIMEOUT_SECONDS) -> int | None:
    """The format number, or None for a file that is not one of our indexes."""
    connection = _connect(file, "rw", timeout)  # so SQLite can undo a killed writer; read-only files open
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
def index_errors(file: Path, disposable: bool = False) -> Iterator[None]:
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


def _connect(file: Path, mode: str, timeout: float = _LOCK_TIMEOUT_SECONDS) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode={mode}", uri=True, timeout=timeout)


def refresh_index(
    db: sqlite3.Connection, root: Path, leave_out: frozenset[str], progress: Progress | None, workers: int
) -> int:
    """Read the files that changed, forget those that are gone, and return how many both were."""
    known = dict(db.execute("SELECT path, stamp FROM files"))
    stamps = dict(islice(list_files(root, leave_out), MAX_FILES + 1))
    if len(stamps) > MAX_FILES:
        raise ScrimpError(f"{root} holds over {MAX_FILES:,} files; give a folder in it, or add a .gitignore")
    gone = known.keys() - stamps.keys()
    changed = sorted(path for path, stamp in stamps.items() if known.get(path) != stamp)
    with db:
        for path in gone:
            _forget(db, path)
    done = 0
    for documents in _read_batches(root, changed, workers):
        with db:
            for document in documents:
                _forget(db, document.path)
                _store(db, document, stamps[document.path])
        done += len(documents)
        if progress:
            progress(done, len(changed))
    with db:
        db.execute("INSERT OR IGNORE INTO finished VALUES (1)")
    return len(changed) + len(gone)


def _read_batches(root: Path, paths: list[str], workers: int) -> Iterator[list[Document]]:
    batches = [paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH)]
    read = partial(_read_batch, root)
    if not workers or len(paths) < _MIN_FILES_FOR_WORKERS:
        yield from map(read, batches)
        return
    ahead = 4 * workers  # so that readers cannot fill the memory while the one writer lags
    with ProcessPoolExecutor(workers, get_context("spawn"), _follow_parent) as pool:
        running = [pool.submit(read, batch) for batch in batches[:ahead]]
        for batch in batches[ahead:]:
            running.append(pool.submit(read, batch))
            yield running.pop(0).result()
        yield from (each.result() for each in running)


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it even if that is killed."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def _read_batch(root: Path, paths: list[str]) -> list[Document]:
    return [read_document(root, path) for path in paths]


def _forget(db: sqlite3.Connection, path: str) -> None:
    for row in db.execute("DELETE FROM files WHERE path = ? RETURNING id", (path,)).fetchall():
        db.execute("DELETE FROM terms WHERE file = ?", row)
        db.execute("DELETE FROM symbols WHERE file = ?", row)
        db.execute("DELETE FROM words WHERE rowid = ?", row)
        db.execute("DELETE FROM links WHERE rowid = ?", row)


def _store(db: sqlite3.Connection, document: Document, stamp: str) -> None:
    path = document.path
    about = (path, stamp, document.skipped, path.rpartition("/")[2], role_of(path))
    sizes = (len(document.references), len(document.imports), *document.lengths)
    file = db.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", about + sizes
    ).lastrowid
    if document.skipped:
        return
    db.execute("INSERT INTO terms VALUES (?, ?, ?)", (file, *document.packed))
    db.execute("INSERT INTO words (rowid, path, names, body) VALUES (?, ?, ?, ?)", (file, *document.words))
    db.execute(
        "INSERT INTO links (rowid, uses, imports) VALUES (?, ?, ?)",
        (file, " ".join(document.references), " _ ".join(document.imports)),  # no phrase spans two imports
    )
    db.executemany(
        "INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            (file, number, each.name, each.kind, each.first_line, each.last_line, short_name(each.name))
            for number, each in enumerate(document.symbols)
        ),
    )


def short_name(name: str) -> str:
    """The last part of `Cart::total` or `refunds[].amount_cents`."""
    return name.rpartition(".")[2].rpartition("::")[2]
