"""The names in data files, with their lines: key paths such as `refunds[].amount_cents`, tables, columns.

The usual loaders give no lines and nothing at all for a file with one error, so these work from tokens.
"""

import csv
import io
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import yaml  # type: ignore[import-untyped, unused-ignore]

Keys = Iterator[tuple[str, int]]

_MAX_DEPTH = 64
_MAX_DOTS = 256  # tomllib's memory is quadratic in the parts of a dotted key
_JSON_TOKEN = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?([ \t]*:)?|//.*|/\*(?s:.*?)(?:\*/|\Z)|[{}\[\]\n]')
_YAML_SECTION = re.compile(r"^(?=[\w.-]+:\s)", re.MULTILINE)
_TOML_TOKEN = re.compile(
    r'"""(?s:\\.|.)*?(?:"{3,5}|\Z)|'
    r"'''(?s:.*?)(?:'{3,5}|\Z)|"
    r""""(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'?|#.*|[{}\[\]\n]"""
)

_SQL_TOKEN = re.compile(
    r"'[^']*'|--.*|/\*(?s:.*?)(?:\*/|\Z)|\bfrom\s+stdin;(?s:.*?)(?:\n\\\.|\Z)"  # values, to pass over
    r"|\b(?:table|view|into|from|join|references|(?<!on )(?<!do )update)\s+"
    r"(?:if\s+(?:not\s+)?exists\s+)?(?:only\s+)?"
    r"""(?P<table>[\w."`\[\]]+)""",
    re.IGNORECASE,
)
_ROWS_SAMPLED = 30
_CELL_VALUE = re.compile(
    r"(?!(19|20)\d\d$)[\W\d]*\d[\W\d]*|\S+@\S+"
)  # a number, date or address; a year may head


@dataclass(slots=True)
class _Container:
    path: str
    is_list: bool
    key: str = ""
    wants_key: bool = True

    def child_path(self) -> str:
        return f"{self.path}[]" if self.is_list else _join(self.path, self.key)


def json_keys(text: str) -> Keys:
    """Also reads JSON Lines, and JSON with comments."""
    stack: list[_Container] = []
    line = 1
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in ("{", "["):
            stack.append(_Container(stack[-1].child_path() if stack else "", token[0] == "["))
            if len(stack) > _MAX_DEPTH:
                return
        elif token[0] in ("}", "]"):
            del stack[-1:]
        elif token[2] and stack and not stack[-1].is_list:
            stack[-1].key = _unescape(token[1])
            yield stack[-1].child_path(), line
        else:
            line += token[0].count("\n")


def _unescape(key: str) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{key}"')) if "\\" in key else key
    return key


def yaml_keys(text: str) -> Keys:
    """After an error, as in a template, each top-level key is read by itself, so a key may come twice."""
    try:
        yield from _yaml_keys(text, 1)
    except yaml.YAMLError:
        line = 1
        for section in _YAML_SECTION.split(text):
            with suppress(yaml.YAMLError):
                yield from _yaml_keys(section, line)
            line += section.count("\n")


def _yaml_keys(text: str, first_line: int) -> Keys:
    """Aliases are not expanded and no object is built."""
    stack: list[_Container] = []
    for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.NodeEvent) and stack and not stack[-1].is_list:
            mapping = stack[-1]
            if mapping.wants_key:
                mapping.key = getattr(event, "value", "?")
                if isinstance(event, yaml.ScalarEvent) and event.start_mark:
                    yield mapping.child_path(), first_line + event.start_mark.line
            mapping.wants_key = not mapping.wants_key
        if isinstance(event, yaml.CollectionStartEvent):
            path = stack[-1].child_path() if stack else ""
            stack.append(_Container(path, isinstance(event, yaml.SequenceStartEvent)))
            if len(stack) > _MAX_DEPTH:
                return


def toml_keys(text: str) -> Keys:
    table = ""
    arrays: set[str] = set()
    for statement, line in _toml_statements(text):
        if statement.partition("\n")[0].count(".") > _MAX_DOTS:
            continue
        try:
            parsed = tomllib.loads(statement)
        except (ValueError, RecursionError):
            continue
        if not statement.lstrip().startswith("["):
            yield from ((path, line) for path in _paths(parsed, table))
            continue
        table = ""
        while isinstance(parsed, dict) and parsed:
            key, parsed = parsed.popitem()
            table = _join(table, key)
            yield table, line
            if isinstance(parsed, list):
                arrays.add(table)
            table += "[]" if table in arrays else ""


def _toml_statements(text: str) -> Keys:
    start, line, depth = 0, 1, 0
    text += "\n"
    for token in _TOML_TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and depth <= 0:
            statement = text[start : token.end()]
            yield statement, line
            start, line, depth = token.end(), line + statement.count("\n"), 0


def _paths(value: object, path: str, depth: int = 0) -> Iterator[str]:
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        for key, inner in value.items():
            yield _join(path, key)
            yield from _paths(inner, _join(path, key), depth + 1)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        for inner in value:
            yield from _paths(inner, f"{path}[]", depth + 1)


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def sql_tables(text: str) -> Keys:
    line, counted = 1, 0
    for token in _SQL_TOKEN.finditer(text):
        if token["table"]:
            line += text.count("\n", counted, token.start())
            counted = token.start()
            yield re.sub(r'["`\[\]]', "", token["table"]), line


def csv_columns(text: str) -> Keys:
    """The header is the first row that fills the table's width, which passes over titles and notes."""
    rows = max((_sample(text, delimiter) for delimiter in "\t;,|"), key=_regularity)
    width = _usual_width(rows)
    filled = max((sum(map(bool, cells)) for cells, _ in rows if len(cells) >= width), default=0)
    for cells, line in rows:
        names = [cell for cell in cells if cell]
        unnamed_index = not cells[0] and len(names) > 1
        if len(names) + unnamed_index >= min(width, filled):
            if not any(_CELL_VALUE.fullmatch(name[:100]) for name in names):  # else the file has no header
                yield from ((name, line) for name in names)
            return


def _sample(text: str, delimiter: str) -> list[tuple[list[str], int]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):
        for row in islice(reader, _ROWS_SAMPLED):
            cells = [" ".join(cell.split()) for cell in row]
            if any(cells):
                rows.append((cells, reader.line_num))
    return rows


def _usual_width(rows: list[tuple[list[str], int]]) -> int:
    widths = Counter(len(cells) for cells, _ in rows)
    return max(widths, key=lambda width: (widths[width] * width, width), default=0)


def _regularity(rows: list[tuple[list[str], int]]) -> tuple[int, int]:
    width = _usual_width(rows)
    return (sum(len(cells) == width for cells, _ in rows) if width > 1 else 0), width
