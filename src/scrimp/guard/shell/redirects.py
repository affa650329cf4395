"""What a statement's redirections feed it and where they write."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tree_sitter import Node

from scrimp.guard.shell.scope import Scope
from scrimp.guard.shell.words import Expander
from scrimp.syntax.shell import source_of


@dataclass(slots=True)
class Redirects:
    stdin: str | None = None
    writes: list[tuple[str, str]] = field(default_factory=list)  # `>` or `>>`, and the target
    # The grammar hangs the arguments that follow a redirection under it.
    words: list[str] = field(default_factory=list)
    unparsed: list[str] = field(default_factory=list)  # substitutions that it misses in a here-document


def read_redirects(nodes: Iterable[Node], expander: Expander, scope: Scope) -> Redirects:
    found = Redirects()
    pending = list(nodes)
    for node in pending:
        if node.type == "file_redirect":
            _file(node, found, expander, scope)
        elif node.type == "herestring_redirect":
            found.stdin = expander.text(node.children[-1]) + "\n"
        elif node.type == "heredoc_redirect":
            pending += node.children_by_field_name("redirect")
            _heredoc(node, found, expander)
    return found


def _file(node: Node, found: Redirects, expander: Expander, scope: Scope) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    destinations = node.children_by_field_name("destination")
    target, *rest = expander.words(destinations) or [""]
    found.words += rest
    if operator == "<":
        substituted = destinations and destinations[0].type == "process_substitution"
        found.stdin = target if substituted else scope.file_or_unknown(target)
    elif target and not (operator.endswith("&") and target.isdigit()):
        found.writes.append((">>" if ">>" in operator else ">", target))


def _heredoc(node: Node, found: Redirects, expander: Expander) -> None:
    parts = {child.type: child for child in node.named_children}
    found.words += expander.words(node.children_by_field_name("argument"))
    body, start = parts.get("heredoc_body"), parts.get("heredoc_start")
    if body and start and re.search(r"""['"\\]""", source_of(start)):
        found.stdin = source_of(body)
    elif body:
        found.stdin = expander.text(body)
        found.unparsed += re.findall(r"`([^`]*)`", re.sub(r"\\.", "", source_of(body)))
        # It also misses one that follows blanks at the start of a line.
        text = source_of(body)
        if re.search(r"(?m)^[ \t]*\$\(", text):
            found.unparsed += _substitutions(text)


def _substitutions(text: str) -> list[str]:
    """The scripts of the outermost `$(...)` in the text, going by parentheses alone."""
    scripts, start, depth = [], 0, 0
    for token in re.finditer(r"\\.|\$\(|[()]", text):
        if token[0] == "$(" and not depth:
            start, depth = token.end(), 1
        elif depth and token[0][0] != "\\":
            depth += -1 if token[0] == ")" else 1
            if not depth:
                scripts.append(text[start : token.start()])
    return scripts
