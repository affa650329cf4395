"""Load the guard's data files, and match their patterns, such as `git push -f|--force !--dry-run`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from importlib.resources import files
from typing import Generic, TypeVar

import msgspec

from scrimp.guard.shell.call import ShellCall

T = TypeVar("T")

_ANY_WORDS = "..."
_SWITCH = re.compile(r"^//(?=\w+(?:$|[:/]))")  # Git Bash turns `//s` into the Windows switch `/s`


class DataTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a data file. A misspelt key is an error."""


def load(name: str, shape: type[T]) -> T:
    return msgspec.toml.decode((files(__package__) / "data" / f"{name}.toml").read_bytes(), type=shape)


def family_names() -> list[str]:
    folder = files(__package__) / "data" / "families"
    return sorted(file.name.removesuffix(".toml") for file in folder.iterdir() if file.name.endswith(".toml"))


class _Pattern:
    """A program, its operands in order, flags in any order, and `!words` that must be absent."""

    def __init__(self, text: str) -> None:
        program, *self._tokens = text.split()
        self.programs = [name.rpartition("/")[2] for name in program.lower().split("|")]

    @cached_property
    def _operands(self) -> list[list[str]]:
        return [token.lower().split("|") for token in self._tokens if token[0] not in "-!"]

    def matches(self, call: ShellCall) -> bool:
        """Whether the arguments match. The index has matched the program."""
        if not _starts_with(self._operands, call):
            return False
        for token in self._tokens:
            if token[0] == "-" and not call.has_any(*token.split("|")):
                return False
            if token[0] == "!" and call.has_any(*token[1:].split("|")):
                return False
        return True


class PatternIndex(Generic[T]):
    """Values found by pattern, trying only the patterns that name the call's program."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._named: dict[str, list[tuple[_Pattern, T]]] = {}
        self._globbed: dict[str, list[tuple[_Pattern, T]]] = {}
        for text, value in entries:
            pattern = _Pattern(text)
            for program in pattern.programs:
                index = self._globbed if "*" in program else self._named
                index.setdefault(program, []).append((pattern, value))

    def names(self, program: str) -> bool:
        return program in self._named or any(fnmatchcase(program, glob) for glob in self._globbed)

    def find(self, call: ShellCall) -> Iterator[T]:
        groups = [group for glob, group in self._globbed.items() if fnmatchcase(call.program, glob)]
        for group in (self._named.get(call.program, ()), *groups):
            yield from (value for pattern, value in group if pattern.matches(call))


def matches_every_word(allowance: str, call: ShellCall) -> bool:
    """Whether an allowed command accounts for every word, so that no extra target rides along with it."""
    globs, words = allowance.split(), [call.program, *call.args]
    globs[0] = globs[0].rpartition("/")[2].lower()
    if globs[-1] == _ANY_WORDS:
        globs, words = globs[:-1], words[: len(globs) - 1]
    return len(globs) == len(words) and all(
        word == glob or (fnmatchcase(word, glob) and ".." not in word.split("/"))
        for word, glob in zip(words, globs, strict=True)
    )


def _starts_with(wanted: Sequence[Sequence[str]], call: ShellCall) -> bool:
    """Whether the operands start with `wanted`. A word after a flag may be its value, so may be skipped."""
    states = {0}
    for word, may_be_value in call.positions:
        states |= {at + 1 for at in states if at < len(wanted) and wanted[at][0] == _ANY_WORDS}
        if len(wanted) in states or not states:
            break
        word = _SWITCH.sub("/", word.lower())
        stay = {at for at in states if may_be_value or wanted[at][0] == _ANY_WORDS}
        states = stay | {at + 1 for at in states if any(fnmatchcase(word, glob) for glob in wanted[at])}
    return len(wanted) in states or any(wanted[at:] == [[_ANY_WORDS]] for at in states)
