"""Follow a command's syntax tree in the order in which it would run, collecting the calls."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from scrimp.gates.guard.shell.call import MAX_TEXT, MAX_WORDS, UNKNOWN, Call, Launch, TooComplexError
from scrimp.gates.guard.shell.launchers import launches_of
from scrimp.gates.guard.shell.output import output_of
from scrimp.gates.guard.shell.redirects import Redirects, read_redirects
from scrimp.gates.guard.shell.scope import Scope
from scrimp.gates.guard.shell.words import Expander, source_of

_BASH = Language(tree_sitter_bash.language())
_MAX_STEPS = 5_000
_MAX_PARSED = 4 * MAX_TEXT
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}


class Walk:
    """`calls` keeps what was found even when `script` gives up.

    `guess` says what a call might start, where it is not known to start anything.
    """

    def __init__(self, guess: Callable[[Call], Iterable[Launch]]) -> None:
        self._guess = guess
        self.calls: list[Call] = []
        self.misparsed: list[str] = []
        self._steps = 0
        self._parsed = 0

    def script(self, text: str, scope: Scope, stdin: str | None = None) -> str:
        """Returns what the script would print."""
        self._parsed += len(text)
        if self._parsed > _MAX_PARSED:
            raise TooComplexError
        root = Parser(_BASH).parse(text.encode(errors="replace") + b"\n").root_node
        if root.has_error and not scope.guessed:
            self.misparsed.append(text)
        return self._children(root, scope, stdin)

    def _visit(self, node: Node, scope: Scope, stdin: str | None, redirects: Sequence[Node] = ()) -> str:
        self._step()
        match node.type:
            case "redirected_statement":
                body = node.child_by_field_name("body")
                own = [*(child for child in node.named_children if child != body), *redirects]
                return self._visit(body, scope, stdin, own) if body else self._leaf(None, scope, stdin, own)
            case "list":
                *first, last = _flattened(node)
                printed = [self._visit(child, scope, stdin) for child in first]
                return _joined([*printed, self._visit(last, scope, stdin, redirects)])
            case "pipeline":
                *first, last = node.named_children
                for child in first:
                    stdin = self._visit(child, scope.fork(), stdin)
                return self._visit(last, scope, stdin, redirects)
        return self._leaf(node, scope, stdin, [*node.children_by_field_name("redirect"), *redirects])

    def _leaf(self, node: Node | None, scope: Scope, stdin: str | None, nodes: Sequence[Node]) -> str:
        """A statement to which redirections apply."""
        redirects = read_redirects(nodes, self._expander(scope), scope) if nodes else Redirects()
        stdin = stdin if redirects.stdin is None else redirects.stdin
        for script in redirects.backticks:
            self.script(script, scope.fork())
        self.calls += [scope.call(write) for write in redirects.writes]
        printed = self._statement(node, scope, stdin, redirects.words) if node else ""
        for operator, target in redirects.writes:
            scope.write(target, printed, append=operator == ">>")
            if operator == ">" and not printed.strip() and (node is None or node.type == "command"):
                self.calls.append(scope.call(("<empty>", target)))
        for follower in redirects.followers:
            printed = self._visit(follower, scope, printed if follower.type == "pipeline" else None)
        return printed

    def _statement(self, node: Node, scope: Scope, stdin: str | None, extra: Sequence[str]) -> str:
        match node.type:
            case "command":
                return self._command(node, scope, stdin, extra)
            case "variable_assignment":
                self._assign(node, scope)
            case "for_statement":
                self._loop(node, scope, stdin)
            case "function_definition":
                self._function(node, scope)
            case _:
                return self._children(node, scope.fork() if node.type in _SUBSHELLS else scope, stdin)
        return ""

    def _children(self, node: Node, scope: Scope, stdin: str | None) -> str:
        inner = [child for child in node.named_children if child.named_child_count]
        return _joined([self._visit(child, scope, stdin) for child in inner])

    def _command(self, node: Node, scope: Scope, stdin: str | None, extra: Sequence[str]) -> str:
        parts = [child for child in node.named_children if not child.type.endswith("_redirect")]
        self._step(len(parts) // 5)
        words = self._expander(scope).words(part for part in parts if part.type != "variable_assignment")
        if assignments := [part for part in parts if part.type == "variable_assignment"]:
            scope = scope if words[:1] in (["cd"], ["read"]) else scope.fork()
            for assignment in assignments:
                self._assign(assignment, scope)
        return self._run((*words, *extra), scope, stdin)

    def _run(self, words: tuple[str, ...], scope: Scope, stdin: str | None) -> str:
        self._step(1 + len(words) // 5)
        if len(words) > MAX_WORDS:
            raise TooComplexError
        if not words:
            return ""
        call = scope.call(words, stdin)
        self.calls.append(call)
        scope.apply(call)
        if body := scope.functions.get(words[0]):
            inner = scope.enter(Launch(body, parameters=words))
            inner.functions = {name: text for name, text in scope.functions.items() if name != words[0]}
            self.script(body, inner, stdin)
        printed = [self._launch(launch, scope) for launch in launches_of(call, scope)]
        if not (printed or call.guessed):
            for launch in self._guess(call):
                self._launch(launch, scope)
        return _joined(printed) or output_of(call, scope)

    def _launch(self, launch: Launch, scope: Scope) -> str:
        if isinstance(launch.command, str):
            return self.script(launch.command, scope.enter(launch), launch.stdin)
        return self._run(launch.command, scope.enter(launch), launch.stdin)

    def _assign(self, node: Node, scope: Scope) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name:
            kept = scope.variables.get(source_of(name), "") if node.children[1].type == "+=" else ""
            scope.assign(source_of(name), kept + (self._expander(scope).text(value) if value else ""))

    def _loop(self, node: Node, scope: Scope, stdin: str | None) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable and body:
            for value in self._expander(scope).words(node.children_by_field_name("value")) or [UNKNOWN]:
                turn = scope.fork()
                turn.assign(source_of(variable), value)
                self._children(body, turn, stdin)

    def _function(self, node: Node, scope: Scope) -> None:
        """Its body is judged here too, with unknown arguments, since a later command may call it."""
        name = re.escape(source_of(node.named_children[0]))
        if re.search(rf"(?<![\w-]){name}\s*\|\s*{name}\s*&", source_of(node)):
            self.calls.append(scope.call(("<fork-bomb>",)))
        self._children(node, scope.fork(), None)
        scope.functions[source_of(node.named_children[0])] = source_of(node.named_children[-1])

    def _expander(self, scope: Scope) -> Expander:
        return Expander(scope.variables, lambda node: self._children(node, scope.fork(), None))

    def _step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > _MAX_STEPS:
            raise TooComplexError


def _flattened(node: Node) -> list[Node]:
    """`a && b && c` nests to the left; a long chain must not cost a stack frame a link."""
    members: list[Node] = []
    while node.type == "list":
        node, *rest = node.named_children
        members += reversed(rest)
    return [node, *reversed(members)]


def _joined(outputs: Sequence[str]) -> str:
    return "".join(outputs) if sum(map(len, outputs)) <= MAX_TEXT else UNKNOWN
