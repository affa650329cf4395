"""Outline a file: what it defines, uses and imports. Lines count from 1, and ranges are inclusive.

Code is read with tree-sitter. To add a language, add it to `_GRAMMARS` and `_SUFFIXES`, and write a file
under queries/. A query captures `@name` and optionally `@body` inside `@definition.KIND`, and also
`@reference` and `@import`. A function directly inside a class or type becomes a method.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

_SUFFIXES = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    "cpp": "h cc cpp cxx hh hpp hxx",  # a .h file may be either, and the C++ grammar reads both
    "markdown": "md markdown mdx",
    "rst": "rst",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# In order: a word in any script (at most one leading ASCII capital), a plural acronym, an acronym, a number.
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|\d+")

_DEFINITION = "definition."
_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}
_LEADERS = {"decorator", "attribute_item"}  # grammars that put these beside what they decorate
_MAX_DEPTH = 200  # tree-sitter's queries are quadratic in nesting, and no definition lies this deep

_ATX = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_SETEXT = re.compile(r" {0,3}(=+|--+)")
_NOT_A_PARAGRAPH = re.compile(r"\s*([-*+>|#]|$)|    ")
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+")


@dataclass(frozen=True, slots=True)
class Definition:
    """A function, class, constant or heading, and where it stands."""

    name: str
    kind: str  # function, method, class, type, module, constant, macro or heading
    first_line: int  # decorators and attributes included
    last_line: int
    body_line: int  # the last line of the signature or header
    depth: int  # how many definitions enclose this one


@dataclass(frozen=True, slots=True)
class Outline:
    """What was read from one file."""

    definitions: tuple[Definition, ...] = ()  # in file order, an outer one before those inside it
    references: tuple[str, ...] = ()  # names called, built or inherited from, each once
    imports: tuple[str, ...] = ()  # modules as written, without quotes, each once


@dataclass(frozen=True, slots=True)
class _Grammar:
    module: str
    queries: tuple[str, ...]
    entry: str = "language"


_GRAMMARS = {
    "python": _Grammar("tree_sitter_python", ("python",)),
    "javascript": _Grammar("tree_sitter_javascript", ("javascript",)),
    "typescript": _Grammar("tree_sitter_typescript", ("javascript", "typescript"), "language_typescript"),
    "tsx": _Grammar("tree_sitter_typescript", ("javascript", "typescript"), "language_tsx"),
    "go": _Grammar("tree_sitter_go", ("go",)),
    "rust": _Grammar("tree_sitter_rust", ("rust",)),
    "java": _Grammar("tree_sitter_java", ("java",)),
    "c": _Grammar("tree_sitter_c", ("c",)),
    "cpp": _Grammar("tree_sitter_cpp", ("c", "cpp")),
}


def language_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES.get(suffix.lower()) if dot else None


def split_identifiers(text: str) -> list[str]:
    """The lower-case words of `text`, in order: `parseHTTPBody_v2` gives parse, http, body, v, 2."""
    return " ".join(_WORD.findall(text)).lower().split()


def outline(text: str, language: str) -> Outline:
    """Outline whatever parses in `text`, which may be a fragment. An unknown language gives nothing."""
    text = text.removeprefix("\ufeff")
    if language in ("markdown", "rst"):
        return Outline(tuple(_markdown_headings(text) if language == "markdown" else _rst_headings(text)))
    return _read_code(text, language) if language in _GRAMMARS else Outline()


def definitions(text: str, language: str) -> list[Definition]:
    return list(outline(text, language).definitions)


@dataclass(frozen=True, slots=True)
class _Capture:
    pattern: int
    kind: str
    node: Node
    name: Node
    body: Node | None


def _read_code(text: str, language: str) -> Outline:
    grammar, query = _load(language)
    source = text.encode(errors="replace")
    tree = Parser(grammar).parse(source)
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_MAX_DEPTH)
    found: dict[int, _Capture] = {}
    mentions: dict[str, dict[bytes, None]] = {"reference": {}, "import": {}}
    for pattern, captures in cursor.matches(tree.root_node):
        for label, nodes in captures.items():
            if label in mentions:
                mentions[label][_bytes(nodes[0], source)] = None
            elif label.startswith(_DEFINITION):
                name, body = captures["name"][0], captures["body"][0] if "body" in captures else None
                rival = found.get(name.start_byte)
                if rival is None or pattern < rival.pattern:  # of two patterns, the earlier one wins
                    found[name.start_byte] = _Capture(
                        pattern, label[len(_DEFINITION) :], nodes[0], name, body
                    )
    references, imports = (tuple(dict.fromkeys(map(_name, written))) for written in mentions.values())
    ordered = sorted(found.values(), key=lambda each: (each.node.start_byte, -each.node.end_byte))
    return Outline(tuple(_nest(ordered, source)), references, imports)


@cache
def _load(language: str) -> tuple[Language, Query]:
    spec = _GRAMMARS[language]
    grammar = Language(getattr(import_module(spec.module), spec.entry)())
    folder = resources.files("scrimp.syntax") / "queries"
    return grammar, Query(grammar, "\n".join((folder / f"{name}.scm").read_text() for name in spec.queries))


def _nest(ordered: list[_Capture], source: bytes) -> Iterator[Definition]:
    enclosing: list[_Capture] = []
    for each in ordered:
        name = _name(_bytes(each.name, source))
        if not name:  # error recovery made this node up
            continue
        while enclosing and not _encloses(enclosing[-1].node, each.node):
            enclosing.pop()
        in_class = bool(enclosing) and enclosing[-1].kind in ("class", "type")
        kind = "method" if each.kind == "function" and in_class else each.kind
        last = _last_line(each.node)
        yield Definition(
            name, kind, _first_line(each.node), last, min(_body_line(each), last), len(enclosing)
        )
        enclosing.append(each)


def _encloses(outer: Node, inner: Node) -> bool:
    return inner.start_byte < outer.end_byte and inner != outer


def _first_line(node: Node) -> int:
    while (parent := node.parent) is not None and parent.type in _WRAPPERS:
        node = parent
    while (before := node.prev_named_sibling) is not None and before.type in _LEADERS:
        node = before
    return node.start_point[0] + 1


def _last_line(node: Node) -> int:
    row, column = node.end_point
    return row if column == 0 and row > node.start_point[0] else row + 1


def _body_line(found: _Capture) -> int:
    body = found.body
    if body is None:
        return _last_line(found.node if found.kind in ("function", "method") else found.name)
    before = body.prev_sibling
    while before is not None and before.type == "comment":
        before = before.prev_sibling
    if before is not None and before.type == ":":  # an indented block starts after its header's line
        return _last_line(before)
    return body.start_point[0] + 1


def _bytes(node: Node, source: bytes) -> bytes:
    return source[node.start_byte : node.end_byte]


def _name(written: bytes) -> str:
    name = " ".join(written.decode(errors="replace").split())
    return name[1:-1] if name.startswith(('"', "'", "`", "<")) else name


class _Heading(NamedTuple):
    name: str
    rank: int
    first_line: int
    body_line: int


# Prose. A heading's section runs to the next heading of its rank or above.


def _markdown_headings(text: str) -> list[Definition]:
    lines = _lines(text)
    front_matter = lines.index("---", 1) + 1 if lines[0] == "---" and "---" in lines[1:] else 0
    headings = []
    fence = paragraph = ""
    for number, line in enumerate(lines[front_matter:], front_matter + 1):
        above, paragraph = paragraph, ""
        if fence:
            fence = "" if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif atx := _ATX.fullmatch(line):
            bare = atx[2].rstrip("#")
            headings.append(
                _Heading(bare.strip() if bare.endswith(" ") else atx[2], len(atx[1]), number, number)
            )
        elif above and _SETEXT.fullmatch(line):
            headings.append(_Heading(above, 1 if "=" in line else 2, number - 1, number))
        elif not _NOT_A_PARAGRAPH.match(line):
            paragraph = line.strip()
    return _sections(headings, len(lines))


def _rst_headings(text: str) -> list[Definition]:
    lines = _lines(text)
    headings: list[_Heading] = []
    ranks: dict[tuple[str, bool], int] = {}  # a style ranks by its first use
    for number, (title, rule) in enumerate(pairwise(lines), 1):
        if not title or not _ADORNMENT.fullmatch(rule) or _ADORNMENT.fullmatch(title):
            continue
        taken = headings[-1].body_line if headings else 0
        overlined = number - 1 > taken and lines[number - 2] == rule
        if len(rule) >= min(len(title), 4) and (overlined or not title[0].isspace()):
            rank = ranks.setdefault((rule[0], overlined), len(ranks))
            headings.append(_Heading(title.strip(), rank, number - overlined, number + 1))
    return _sections(headings, len(lines))


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.removesuffix("\n").split("\n")]


def _sections(headings: list[_Heading], line_count: int) -> list[Definition]:
    ends = [line_count] * len(headings)
    depths = []
    unclosed: list[int] = []
    for index, heading in enumerate(headings):
        while unclosed and headings[unclosed[-1]].rank >= heading.rank:
            ends[unclosed.pop()] = heading.first_line - 1
        depths.append(len(unclosed))
        unclosed.append(index)
    return [
        Definition(heading.name, "heading", heading.first_line, end, heading.body_line, depth)
        for heading, end, depth in zip(headings, ends, depths, strict=True)
    ]
