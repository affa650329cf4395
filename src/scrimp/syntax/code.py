"""Read source code with tree-sitter.

A query file captures `@name` and optionally `@body` inside `@definition.KIND`, and also `@reference` and
`@import`. A function directly inside a class or type becomes a method.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from scrimp.syntax.facts import Definition, Outline
from scrimp.syntax.languages import GRAMMARS

_DEFINITION = "definition."
_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}
_LEADERS = {"decorator", "attribute_item"}  # grammars that put these beside what they decorate
_MAX_DEPTH = 200  # tree-sitter's queries are quadratic in nesting, and no definition lies this deep


@dataclass(frozen=True, slots=True)
class _Found:
    pattern: int
    kind: str
    node: Node
    name: Node
    body: Node | None


def read_code(text: str, language: str) -> Outline:
    grammar, query = _load(language)
    source = text.encode(errors="replace")
    tree = Parser(grammar).parse(source)
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_MAX_DEPTH)
    found: dict[int, _Found] = {}
    mentions: dict[str, dict[bytes, None]] = {"reference": {}, "import": {}}
    for pattern, captures in cursor.matches(tree.root_node):
        for label, nodes in captures.items():
            if label in mentions:
                mentions[label][_bytes(nodes[0], source)] = None
            elif label.startswith(_DEFINITION):
                name, body = captures["name"][0], captures["body"][0] if "body" in captures else None
                rival = found.get(name.start_byte)
                if rival is None or pattern < rival.pattern:  # of two patterns, the earlier one wins
                    found[name.start_byte] = _Found(pattern, label[len(_DEFINITION) :], nodes[0], name, body)
    references, imports = (tuple(dict.fromkeys(map(_name, written))) for written in mentions.values())
    ordered = sorted(found.values(), key=lambda each: (each.node.start_byte, -each.node.end_byte))
    return Outline(tuple(_nest(ordered, source)), references, imports)


@cache
def _load(language: str) -> tuple[Language, Query]:
    spec = GRAMMARS[language]
    grammar = Language(getattr(import_module(spec.module), spec.entry)())
    folder = resources.files("scrimp.syntax") / "queries"
    return grammar, Query(grammar, "\n".join((folder / f"{name}.scm").read_text() for name in spec.queries))


def _nest(ordered: list[_Found], source: bytes) -> Iterator[Definition]:
    enclosing: list[_Found] = []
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


def _body_line(found: _Found) -> int:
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
