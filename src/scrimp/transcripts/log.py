"""One transcript: its rows, its format, and its events."""

from __future__ import annotations

import gzip
import io
import json
import re
import sqlite3
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import msgspec
import zstandard

from scrimp.core.encoding import decode_file
from scrimp.core.text import digest, sanitize
from scrimp.providers.dialect import Json
from scrimp.transcripts.claude import ClaudeCode
from scrimp.transcripts.codex import Codex
from scrimp.transcripts.events import Call, Event, Reader, UnknownRowError
from scrimp.transcripts.gemini import GeminiCli
from scrimp.transcripts.opencode import OpenCode, session_lines
from scrimp.transcripts.pi import Pi

READERS: tuple[type[Reader], ...] = (ClaudeCode, Codex, GeminiCli, OpenCode, Pi)
UNKNOWN_FORMAT = "no known format"
_MAX_ROW_LENGTH = 128 * 1024 * 1024
_ROWS_TO_RECOGNISE = 50
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".zst": zstandard.open}
_DAMAGE = (OSError, EOFError, zlib.error, zstandard.ZstdError, sqlite3.Error)


@dataclass(frozen=True, slots=True)
class Log:
    """A file, or one session of a database."""

    path: Path
    stamp: str  # it changes when the content does
    modified: float
    session: str = ""

    @property
    def name(self) -> str:
        return digest(str(self.path), self.session).hex()


class Reading:
    """One pass over a log. Its attributes are final once `events` has ended."""

    def __init__(self, log: Log, *, wants_text: bool) -> None:
        self._log = log
        self._reader = Reader(wants_text)
        self._clock = log.modified
        self.skipped = 0
        self.problem = ""

    @property
    def agent(self) -> str:
        return self._reader.agent

    @property
    def project(self) -> str:
        return project_name(self._reader.folder or _folder_beside(self._log.path))

    def events(self) -> Iterator[Event]:
        number = 0
        for event in self._read():
            if isinstance(event, Call):
                number += 1
                event.key = digest(self.agent, event.key or f"{self._log.name} {number}").hex()[:20]
                event.at = self._clock = event.at or self._clock
                names = (event.model, event.tier, event.origin)
                event.model, event.tier, event.origin = (sys.intern(sanitize(name)) for name in names)
            yield event

    def _read(self) -> Iterator[Event]:
        rows = self._rows()
        opening = []
        for row in islice(rows, _ROWS_TO_RECOGNISE):
            opening.append(row)
            if reader := next((reader for reader in READERS if reader.recognises(row)), None):
                self._reader = reader(self._reader.wants_text)
                break
        else:
            self.problem = self.problem or (UNKNOWN_FORMAT if opening else "")
            self.skipped = 0
            return
        for row in chain.from_iterable(map(self._reader.split, chain(opening, rows))):
            try:
                yield from self._reader.read(row)
            except UnknownRowError:
                self.skipped += 1
        yield from self._reader.finish()

    def _rows(self) -> Iterator[Json]:
        """What is no JSON object comes as an empty one, which no reader knows."""
        log = self._log
        try:
            for line in session_lines(log.path, log.session) if log.session else _lines(log.path):
                if not line.isspace():
                    yield _parse(line)
        except _DAMAGE as error:
            self.problem = getattr(error, "strerror", None) or str(error)


def project_name(folder: str) -> str:
    """The folder's own name: the rest of a path says who the user is."""
    return sanitize(re.split(r"[/\\]", folder.rstrip("/\\"))[-1])


def _folder_beside(path: Path) -> str:
    """Gemini CLI names the project in a file above its chats."""
    try:
        root = next(parent.parent for parent in path.parents if parent.name == "chats")
        return (root / ".project_root").read_text(encoding="utf-8").strip()
    except (StopIteration, OSError, ValueError):
        return ""


def _lines(path: Path) -> Iterator[bytes | str]:
    with _open(path) as file:
        line = file.readline(_MAX_ROW_LENGTH)
        if line.strip() in (b"{", "{"):  # one document, laid out over many lines
            line += file.read(_MAX_ROW_LENGTH)
        while line:
            if len(line) >= _MAX_ROW_LENGTH:
                raise OSError(f"a row is over {_MAX_ROW_LENGTH // 2**20} MB")
            yield line
            line = file.readline(_MAX_ROW_LENGTH)


def _open(path: Path) -> IO[Any]:
    """Open it as bytes, which parse faster, unless its byte order mark calls for decoding."""
    file = io.BufferedReader(_OPENERS.get(path.suffix, io.FileIO)(path, "rb"), 256 * 1024)
    encoding = json.detect_encoding(file.peek(4))
    return io.TextIOWrapper(file, encoding, "replace") if encoding in ("utf-16", "utf-8-sig") else file


def _decode(line: bytes | str) -> object:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError):
        # Slower, but it takes Windows-1252, and the half of an emoji that a truncation leaves.
        return json.loads(decode_file(line) if isinstance(line, bytes) else line)


def _parse(line: bytes | str) -> Json:
    try:
        row = _decode(line)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}
