"""Where the transcripts are."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.transcripts.log import READERS, Log
from scrimp.transcripts.opencode import sessions_in

_SUFFIXES = (".jsonl", ".json", ".gz", ".zst", ".db")


def usual_logs() -> list[Log]:
    """Those in the places where each agent keeps them."""
    return _logs_of(
        path
        for reader in READERS
        for variable, default, pattern in reader.places
        for path in Path(os.environ.get(variable) or default).expanduser().glob(pattern)
    )


def logs_at(paths: Iterable[Path]) -> list[Log]:
    return _logs_of(file for path in paths for file in _files_at(path))


def _files_at(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from (found for found in path.rglob("*") if found.suffix in _SUFFIXES)
    elif path.is_file():
        yield path
    else:
        raise ScrimpError(
            f"no file or folder {path}; name a transcript, or no path to search the usual places"
        )


def _logs_of(files: Iterable[Path]) -> list[Log]:
    distinct = {file.parent.resolve() / file.name for file in files if file.is_file()}
    return [log for file in sorted(distinct) for log in _logs_in(file)]


def _logs_in(file: Path) -> list[Log]:
    status = file.stat()
    whole = [Log(file, f"{status.st_size}-{status.st_mtime_ns}", status.st_mtime)]
    try:
        if file.suffix == ".db":
            return [Log(file, stamp, status.st_mtime, name) for name, stamp in sessions_in(file).items()]
    except sqlite3.Error:
        pass  # reading it as a file will name it
    return whole
