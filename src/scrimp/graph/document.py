"""Turn one file into what the index keeps of it."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

from scrimp.core.encoding import decode_file
from scrimp.core.secrets import is_secret_file, without_secrets
from scrimp.graph.data_files import csv_columns, json_keys, sql_tables, toml_keys, yaml_keys
from scrimp.graph.files import UNREADABLE, is_prose, is_source
from scrimp.graph.results import Symbol
from scrimp.graph.terms import LOOSE_PART, NAMES_PART, PATH_PART, pack_terms, terms_of
from scrimp.syntax.source import Outline, language_of, outline

MAX_BYTES = 1_000_000
_SNIFFED_BYTES = 8000
_MAX_REPEATS = 6  # BM25 has all but saturated by here, and FTS5 pays for every position
_LOOSE_LINES = 60
_SHORT_HELPER = 15  # lines
_MAX_DATA_NAMES = 1000  # past this, the keys are themselves data
_MAX_NAME_CHARS = 200
_MINIFIED_LINE = 400

_DATA_READERS: dict[str, tuple[str, Callable[[str], Iterator[tuple[str, int]]]]] = {
    **dict.fromkeys((".json", ".jsonc", ".jsonl", ".ndjson"), ("key", json_keys)),
    **dict.fromkeys((".yaml", ".yml"), ("key", yaml_keys)),
    **dict.fromkeys((".csv", ".tsv"), ("column", csv_columns)),
    ".toml": ("key", toml_keys),
    ".sql": ("table", sql_tables),
}
_READ_FROM_THE_TOP = (".csv", ".tsv", ".jsonl", ".ndjson")  # the first rows tell all, so size is no bar


@dataclass(frozen=True, slots=True)
class Document:
    """What the index keeps of one file."""

    path: str
    skipped: str | None = None
    symbols: tuple[Symbol, ...] = ()
    references: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    words: tuple[str, ...] = ("", "", "")  # for FTS5: of the path, the symbols' names and the text
    lengths: tuple[int, ...] = (0, 0, 0)  # of the same three, in terms
    packed: tuple[bytes, bytes] = (b"", b"")


def read_document(root: Path, path: str) -> Document:
    if is_secret_file(path):
        return _document(path, [], {}, Outline())
    try:
        with (root / path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError:
        return Document(path, UNREADABLE)
    if reason := _reason_to_skip(path, data):
        return Document(path, reason)
    text = without_secrets(_text_of(data))
    if is_source(path) or is_prose(path):
        found = outline(text, language_of(path) or "")
        symbols = [
            Symbol(d.name[:_MAX_NAME_CHARS], d.kind, d.first_line, d.last_line) for d in found.definitions
        ]
        return _document(path, symbols, _text_parts(text, found), found)
    symbols = _data_symbols(path, text)
    parts = {number: terms_of(symbol.name) for number, symbol in enumerate(symbols)}
    return _document(path, symbols, parts, Outline())


def _text_of(data: bytes) -> str:
    if len(data) > MAX_BYTES:  # it was cut, perhaps within a character
        data = data[:MAX_BYTES] if _is_utf16(data) else data.rpartition(b"\n")[0] or data
    return io.StringIO(decode_file(data), newline=None).read()


def _is_utf16(data: bytes) -> bool:
    return json.detect_encoding(data) == "utf-16"  # by its byte order mark


def _reason_to_skip(path: str, data: bytes) -> str | None:
    in_rows = path.lower().endswith(_READ_FROM_THE_TOP)
    start = b"" if _is_utf16(data) else data[:_SNIFFED_BYTES]
    if b"\0" in (start.partition(b"\n")[0] if in_rows else start):  # exports pad their values with it
        return "binary"
    if len(data) > MAX_BYTES and not in_rows:
        return "oversized"
    long_lines = len(data) > 2000 and len(data) / (data.count(b"\n") + 1) > _MINIFIED_LINE
    return "minified" if (long_lines or ".min." in path) and is_source(path) else None


def _data_symbols(path: str, text: str) -> list[Symbol]:
    """Names only. A format with no reader gives none, and is found by its path alone."""
    suffix = Path(path).suffix.lower()
    if suffix not in _DATA_READERS:
        return []
    kind, reader = _DATA_READERS[suffix]
    first_lines: dict[str, int] = {}
    for name, line in reader(text):
        first_lines.setdefault(name[:_MAX_NAME_CHARS].encode(errors="replace").decode(), line)
        if len(first_lines) == _MAX_DATA_NAMES:
            break
    return [Symbol(name, kind, line, line) for name, line in first_lines.items()]


def _text_parts(text: str, found: Outline) -> dict[int, list[str]]:
    """Give each line to the innermost definition that holds it. A function keeps its short helpers."""
    lines = text.split("\n")
    owners = [LOOSE_PART - number // _LOOSE_LINES for number in range(len(lines))]
    function_end = 0
    for number, each in enumerate(found.definitions):
        length = each.last_line - each.first_line + 1
        if each.first_line > function_end or length > _SHORT_HELPER:
            owners[each.first_line - 1 : each.last_line] = [number] * length
            function_end = each.last_line if each.kind in ("function", "method") else 0
    parts: dict[int, list[str]] = {}
    start = 0
    for owner, run in groupby(owners):
        end = start + len(list(run))
        parts.setdefault(owner, []).extend(terms_of(" ".join(lines[start:end])))
        start = end
    return parts


def _document(path: str, symbols: list[Symbol], parts: dict[int, list[str]], found: Outline) -> Document:
    path_terms = terms_of(re.sub(r"(/__init__)?(?<=[^/])\.\w+$", "", path))
    name_terms = terms_of(" ".join(symbol.name for symbol in symbols))
    fields = (path_terms, name_terms, list(chain(*parts.values())))
    return Document(
        path,
        symbols=tuple(symbols),
        references=found.references,
        imports=found.imports,
        words=tuple(map(_spell, fields)),
        lengths=tuple(map(len, fields)),
        packed=pack_terms({PATH_PART: path_terms, NAMES_PART: name_terms, **parts}),
    )


def _spell(terms: list[str]) -> str:
    return "".join([f"{term} " * min(count, _MAX_REPEATS) for term, count in Counter(terms).items()])
