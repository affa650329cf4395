"""Bring an index level with its folder, reading only the files that changed."""

from __future__ import annotations

import os
import signal
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread

from scrimp.core.errors import ScrimpError
from scrimp.graph.reading.document import Document, read_document
from scrimp.graph.reading.walk import list_files
from scrimp.graph.roles import role_of

Progress = Callable[[int, int], None]  # files done, files to do

MAX_FILES = 100_000
_BATCH = 64  # files a transaction: an interrupted run keeps its work, and readers get a turn
_WORTH_WORKERS = 500


def refresh_index(
    db: sqlite3.Connection, root: Path, leave_out: frozenset[str], progress: Progress | None, workers: int
) -> int:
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
    if not workers or len(paths) < _WORTH_WORKERS:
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
