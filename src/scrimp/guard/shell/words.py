"""Expand words and redirections: quotes, escapes, variables, substitutions, braces and here-documents."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import dropwhile

from tree_sitter import Node

from scrimp.guard.shell.call import DROPPED, MAX_TEXT_CHARS, UNKNOWN, TooComplexError
from scrimp.guard.shell.state import Scope, array, items_of
from scrimp.syntax.shell import source_of

# Unquoted blanks and braces are marked, since only they split or multiply a word.
_BREAK, _OPEN, _COMMA, _CLOSE = "\ue010", "\ue011", "\ue012", "\ue013"
_NOTHING = "\ue014"  # an expansion that, alone, makes no word
_MARK_BRACES = str.maketrans({"{": _OPEN, ",": _COMMA, "}": _CLOSE})
_UNMARK = str.maketrans({_OPEN: "{", _COMMA: ",", _CLOSE: "}", _BREAK: " ", _NOTHING: ""})
_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}{_COMMA}]*{_COMMA}[^{_OPEN}{_CLOSE}]*){_CLOSE}")
_MAX_ALTERNATIVES = 512
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|[0-7]{1,3}|.)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?(\w+|[@*])(?:\[([^]]*)\])?(?:(:?[-=?+]).*|%/)?\}?", re.DOTALL)
_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "arithmetic_expansion"}


@dataclass(slots=True)
class Expander:
    """Turns the syntax of words into their text, with the values of one scope."""

    scope: Scope
    output_of: Callable[[Node], str]  # follows the commands under a node

    def words(self, nodes: Iterable[Node]) -> list[str]:
        marked: list[str] = []
        previous = None
        for node in nodes:
            if previous is not None and _touches(previous, node):
                marked[-1] += self._marked(node)
            else:
                marked.append(self._marked(node))
            previous = node
        _bounded(marked)
        return [
            word.translate(_UNMARK)
            for text in marked
            for choice in _alternatives(text)
            for word in choice.split(_BREAK)
            if word.strip(_NOTHING) or not choice
        ]

    def parameters(self) -> list[str]:
        return items_of(self.scope.variable("@"))

    def text(self, node: Node) -> str:
        return self._marked(node, splits=False).translate(_UNMARK)

    def _quoted(self, node: Node, trim: int = 0) -> str:
        """The inside of double quotes, or of a here-document that expands."""
        source, at, parts = node.text or b"", trim, []
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar counts blanks before an expansion as part of it.
                start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                parts += [_unquote(source[at:start]), self._value(child)]
                at = child.end_byte - node.start_byte
        parts.append(_unquote(source[at : len(source) - trim]))
        return "".join(_bounded(parts))

    def _marked(self, node: Node, splits: bool = True) -> str:
        match node.type:
            case "raw_string":
                return source_of(node)[1:-1]
            case "ansi_c_string":
                return unescape(source_of(node)[2:-1])
            case "string":
                return self._quoted(node, trim=1)
            case "heredoc_body":
                return self._quoted(node)
            case "concatenation" | "command_name" | "translated_string" | "subscript":
                return "".join(_bounded([self._marked(child, splits) for child in node.children]))
            case "array":
                words = self.words(child for child in node.named_children if child.type != "comment")
                return array(re.sub(r"^\[[^]]*\]=", "", word) for word in words)
            case "variable_assignment":
                return "".join(_bounded([self.text(child) for child in node.children]))
            case "process_substitution" | "subshell":
                return self.output_of(node)
            case kind if kind in _EXPANSIONS:
                if not splits:
                    return self._value(node)
                separators = re.escape(self.scope.variable("IFS").replace(UNKNOWN, ""))
                return re.sub(rf"[\s{separators}]+", _BREAK, self._value(node)) or _NOTHING
        return re.sub(r"\\(.)", r"\1", source_of(node)).translate(_MARK_BRACES)

    def _value(self, node: Node) -> str:
        if node.type == "command_substitution":
            return self.output_of(node).rstrip("\n")
        source = source_of(node).strip()
        if "$(" in source[1:] or "`" in source:
            self.output_of(node)  # a default or an index can hold a substitution
        if not (found := _VARIABLE.fullmatch(source)):
            return UNKNOWN
        name, index, operator = found.groups()
        if operator == ":?":
            self._rule_out_empty(name)
        value = self._variable(name, index)
        if not operator or "?" in operator:
            return value if value or not operator else UNKNOWN
        # An empty variable may be unset, which is all that counts without the colon.
        in_doubt = value == UNKNOWN or (not value and ":" not in operator)
        is_set = self.scope.choose((True, False)) if in_doubt else value not in ("", _NOTHING)
        if is_set != ("+" in operator):
            return value if is_set else ""
        after = list(dropwhile(lambda child: child.type != operator, node.children))[1:-1]
        other = "".join(self._marked(child, splits=False) for child in after)
        if "=" in operator:
            self.scope.assign(name, other.translate(_UNMARK))
        return other

    def _variable(self, name: str, index: str | None) -> str:
        if name in ("@", "*"):
            name, index = "@", name
        elif re.fullmatch("[1-9][0-9]?", name):
            name, index = "@", str(int(name) - 1)
        value = self.scope.variable(name)
        items = items_of(value)
        if index in ("@", "*"):
            return " ".join(items) if index == "*" else _BREAK.join(items) or _NOTHING
        if index and not re.fullmatch("[0-9]{1,4}", index):
            return self.scope.choose_text(items or [""])
        beyond = DROPPED if DROPPED in value else UNKNOWN if UNKNOWN in value else ""
        return next(iter(items[int(index or 0) :]), beyond)

    def _rule_out_empty(self, name: str) -> None:
        """`${name:?}` ends the script where the variable is empty."""
        key, state = self.scope.variable_key(name), self.scope.state
        if others := tuple(value for value in state.get(key) if value != ""):
            self.scope.state = state.updated({key: others})


def unescape(text: str) -> str:
    """Backslash escapes as `$'...'`, `printf` and most languages read them."""

    def character(found: re.Match[str]) -> str:
        code = found[1]
        if len(code) > 1 and code[0] in "xu":
            return chr(int(code[1:], 16))
        return chr(int(code, 8)) if code[0] in "01234567" else {"n": "\n", "t": "\t"}.get(code, code)

    return _ESCAPE.sub(character, text)


def _unquote(source: bytes) -> str:
    return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", source.decode(errors="replace"))


def _bounded(parts: list[str]) -> list[str]:
    if sum(map(len, parts)) > MAX_TEXT_CHARS:
        raise TooComplexError
    return parts


def _touches(left: Node, right: Node) -> bool:
    """The grammar splits a word at a line continuation; the shell does not."""
    gap = right.start_byte - left.end_byte
    if gap != 2 or (parent := right.parent) is None:
        return gap == 0
    end = right.start_byte - parent.start_byte
    return (parent.text or b"")[end - 2 : end] == b"\\\n"


def _alternatives(text: str) -> list[str]:
    done, pending = [], [text]
    while pending:
        text = pending.pop()
        if found := _BRACES.search(text):
            choices = reversed(found[1].split(_COMMA, _MAX_ALTERNATIVES))
            pending += [text[: found.start()] + choice + text[found.end() :] for choice in choices]
        else:
            done.append(text)
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            raise TooComplexError
    return done


@dataclass(slots=True)
class Redirects:
    """What a statement's redirections feed it, and where they write."""

    stdin: str | None = None
    writes: list[tuple[str, str]] = field(default_factory=list)  # `>` or `>>`, and the target
    # The grammar hangs the arguments that follow a redirection under it.
    words: list[str] = field(default_factory=list)
    unparsed: list[str] = field(default_factory=list)  # substitutions that it misses in a here-document


def read_redirects(nodes: Iterable[Node], expander: Expander) -> Redirects:
    found = Redirects()
    pending = list(nodes)
    for node in pending:
        if node.type == "file_redirect":
            _read_file_redirect(node, found, expander)
        elif node.type == "herestring_redirect":
            found.stdin = expander.text(node.children[-1]) + "\n"
        elif node.type == "heredoc_redirect":
            pending += node.children_by_field_name("redirect")
            _read_heredoc(node, found, expander)
    return found


def _read_file_redirect(node: Node, found: Redirects, expander: Expander) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    destinations = node.children_by_field_name("destination")
    target, *rest = expander.words(destinations) or [""]
    found.words += rest
    if operator == "<":
        substituted = destinations and destinations[0].type == "process_substitution"
        found.stdin = target if substituted else expander.scope.file_or_unknown(target)
    elif target and not (operator.endswith("&") and target.isdigit()):
        found.writes.append((">>" if ">>" in operator else ">", target))


def _read_heredoc(node: Node, found: Redirects, expander: Expander) -> None:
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
