"""Parse shell text, and regroup what the grammar nests differently from the shell."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from scrimp.guard.shell.powershell import as_bash

_BASH = Language(tree_sitter_bash.language())
# The grammar takes a compound command or an assignment after `time` or `!` for plain words.
_TIMED = re.compile(r"(?<![^\s;&|(])time(?: -p)?[ \t]+(?=[{(!]|\w+=|(?:for|while|until|if|case) )")
_NEGATED_GROUP = re.compile(r"(?<![^\s;&|(])![ \t]+\{(?=\s)")
_NEGATION = "__negated_group="  # stands first in a group that was negated
_CHAINS = {"list", "pipeline", "negated_command", "redirected_statement"}


@dataclass(slots=True, eq=False)
class Stage:
    """One command of a pipeline. It has no node if it is only redirections."""

    node: Node | None
    redirects: list[Node]


@dataclass(slots=True, eq=False)
class Pipeline:
    operator: str  # what joins it to the one before: `&&`, `||` or `;`
    negated: bool = False
    stages: list[Stage] = field(default_factory=list)


def parse(text: str) -> Node:
    """As bash, or else as PowerShell where that reading has no errors."""
    root = _parse_bash(text)
    if root.has_error and (rewritten := as_bash(text)) and not (other := _parse_bash(rewritten)).has_error:
        return other
    return root


def _parse_bash(text: str) -> Node:
    text = _NEGATED_GROUP.sub(f"{{ {_NEGATION};", _TIMED.sub("", text))
    return Parser(_BASH).parse(text.encode(errors="replace") + b"\n").root_node


def pipelines_of(statement: Node) -> list[Pipeline]:
    """The statement's pipelines from left to right.

    The grammar reads `a && b 2>&1 | c` as `(a && b) | c`, and hangs what follows `<<END` under it.
    """
    pipelines = [Pipeline(";")]
    pending, piped = [statement], False
    while pending:
        node, last = pending.pop(), pipelines[-1]
        if node.type in _CHAINS:
            pending += reversed(node.children)
        elif node.type in ("&&", "||"):
            pipelines.append(Pipeline(node.type))
        elif node.type == "!":
            last.negated = not last.negated
        elif node.type in ("|", "|&"):
            piped = True
        elif node.type.endswith("_redirect"):
            if piped or not last.stages:
                last.stages.append(Stage(None, []))
            last.stages[-1].redirects.append(node)
            pending += reversed(_followers(node))
            piped = False
        elif node.is_named and node.type != "comment":
            if last.stages and not piped:
                pipelines.append(last := Pipeline(";"))
            last.negated ^= _is_negated_group(node) and not last.stages
            last.stages.append(Stage(node, node.children_by_field_name("redirect")))
            piped = False
    return [pipeline for pipeline in pipelines if pipeline.stages]


def _followers(redirect: Node) -> list[Node]:
    if redirect.type != "heredoc_redirect":
        return []
    right = redirect.children_by_field_name("right")
    return [
        node for node in redirect.children if node.type in ("&&", "||", "pipeline", "ERROR") or node in right
    ]


def _is_negated_group(node: Node) -> bool:
    first = node.named_child(0) if node.type == "compound_statement" and node.named_child_count else None
    return first is not None and first.text == _NEGATION.encode()
