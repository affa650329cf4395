"""Patterns over the words of one call, such as `git push -f|--force !--dry-run`. See docs/guard.md."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Generic, TypeVar

from scrimp.guard.shell.call import Call

T = TypeVar("T")
ANY_WORDS = "..."
_SWITCH = re.compile(r"^//(?=\w+(?:$|[:/]))")  # Git Bash turns `//s` into the Windows switch `/s`
_CLUSTER = re.compile(r"-[a-zA-Z0-9]+")


class Pattern:
    """A program, its operands in order, flags in any order, and `!words` that must be absent."""

    def __init__(self, text: str) -> None:
        program, *self._tokens = text.split()
        self.programs = [name.rpartition("/")[2] for name in program.lower().split("|")]

    @cached_property
    def _operands(self) -> list[list[str]]:
        return [token.lower().split("|") for token in self._tokens if token[0] not in "-!"]

    def matches(self, call: Call) -> bool:
        """The caller has matched the program, through an `Index`."""
        if not _leads(self._operands, call):
            return False
        for token in self._tokens:
            if token[0] == "-" and not has_any(call, token.split("|")):
                return False
            if token[0] == "!" and has_any(call, token[1:].split("|")):
                return False
        return True


class Index(Generic[T]):
    """Values found by pattern, trying only the patterns that name the call's program."""

    def __init__(self) -> None:
        self._named: defaultdict[str, list[tuple[Pattern, T]]] = defaultdict(list)
        self._globbed: defaultdict[str, list[tuple[Pattern, T]]] = defaultdict(list)

    def add(self, text: str, value: T) -> None:
        pattern = Pattern(text)
        for program in pattern.programs:
            (self._globbed if "*" in program else self._named)[program].append((pattern, value))

    def names(self, program: str) -> bool:
        return program in self._named or any(fnmatchcase(program, glob) for glob in self._globbed)

    def find(self, call: Call) -> Iterator[T]:
        groups = [group for glob, group in self._globbed.items() if fnmatchcase(call.program, glob)]
        for group in (self._named.get(call.program, ()), *groups):
            yield from (value for pattern, value in group if pattern.matches(call))


def has_any(call: Call, choices: Sequence[str]) -> bool:
    return any(_has(call, choice) for choice in choices)


def spells_out(allowance: str, call: Call) -> bool:
    """An allowance must account for every word, so that an extra target cannot ride along with it."""
    globs, words = allowance.split(), [call.program, *call.args]
    globs[0] = globs[0].rpartition("/")[2].lower()
    if globs[-1] == ANY_WORDS:
        globs, words = globs[:-1], words[: len(globs) - 1]
    return len(globs) == len(words) and all(
        word == glob or (fnmatchcase(word, glob) and ".." not in word.split("/"))
        for word, glob in zip(words, globs, strict=True)
    )


def _has(call: Call, choice: str) -> bool:
    if not choice.startswith("-"):
        return any(fnmatchcase(word.lower(), choice.lower()) for word in call.operands)
    flag, valued, glob = choice.partition("=")
    if valued:
        return any(fnmatchcase(value.lower(), glob.lower()) for value in call.values_of(flag))
    if len(flag) == 2 and flag != "--":
        return any(flag[1] in word and _CLUSTER.fullmatch(word) for word in call.flags)
    return any(fnmatchcase(word.partition("=")[0].lower(), flag.lower()) for word in call.flags)


def _leads(wanted: Sequence[Sequence[str]], call: Call) -> bool:
    """Whether the operands start with `wanted`. A word after a flag may be its value, so may be skipped."""
    states = {0}
    for word, may_be_value in call.positions:
        states |= {at + 1 for at in states if at < len(wanted) and wanted[at][0] == ANY_WORDS}
        if len(wanted) in states or not states:
            break
        word = _SWITCH.sub("/", word.lower())
        stay = {at for at in states if may_be_value or wanted[at][0] == ANY_WORDS}
        states = stay | {at + 1 for at in states if any(fnmatchcase(word, glob) for glob in wanted[at])}
    return len(wanted) in states or any(wanted[at:] == [[ANY_WORDS]] for at in states)
