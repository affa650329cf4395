"""The shell as one statement finds it: one value for each thing that the statement reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import TypeVar

from scrimp.guard.shell.call import DROPPED, MAX_TEXT, UNKNOWN, Call, TooComplexError, resolve
from scrimp.guard.shell.state import ITEM_END, Key, Kind, Location, State, array, items_of, union

T = TypeVar("T")
ASSIGNMENT = re.compile(r"(\w+)(?:\[(.*?)\])?(\+?)=(.*)", re.DOTALL)
_REDIRECTS_GIT = [(Kind.VARIABLE, "GIT_DIR"), (Kind.VARIABLE, "GIT_WORK_TREE")]
_MAX_COMBINATIONS = 256
_MAX_STEPS = 15_000


class Budget:
    """The work that one check may do. A step is about that of following a short command."""

    def __init__(self) -> None:
        self._left: float = _MAX_STEPS

    def spend(self, steps: float) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooComplexError


@dataclass(frozen=True, slots=True)
class Context:
    """What a statement inherits from those around it."""

    home: str
    project: str
    budget: Budget = field(default_factory=Budget)
    stdin: str | None = None
    elsewhere: bool = False
    guessed: bool = False
    tested: bool = False  # its failure is looked at, so `set -e` does not apply
    last_status: int | None = None
    loops: int = 0
    function: str = ""  # or "source", in a file that is sourced
    in_trap: bool = False
    aliases: tuple[str, ...] = ()  # those being expanded
    # For each function that is running: the state in which it began, then those of its calls to itself.
    entries: Mapping[str, list[State]] = field(default_factory=dict)


def scopes(state: State, context: Context) -> Iterator[Scope]:
    """One scope for each combination of the choices that the caller makes in them."""
    replayed: list[int] = []
    while True:
        scope = Scope(state, context, replayed)
        yield scope
        made = scope.choices
        while made and made[-1][0] + 1 == made[-1][1]:
            made.pop()
        if not made:
            return
        replayed = [index for index, _ in made]
        replayed[-1] += 1


class Scope:
    """Reading something that has several values chooses one, and narrows `state` to it."""

    def __init__(self, state: State, context: Context, replayed: Sequence[int]) -> None:
        self.state = state
        self.context = context
        self.choices: list[tuple[int, int]] = []  # the index taken, and the number of options
        self._replayed = replayed

    def choose(self, options: Sequence[T]) -> T:
        if len(options) == 1:
            return options[0]
        self.context.budget.spend(0.2)
        at = len(self.choices)
        index = self._replayed[at] if at < len(self._replayed) else 0
        self.choices.append((index, len(options)))
        return options[index]

    def choose_text(self, options: Sequence[T]) -> T | str:
        """As `choose`, but `DROPPED` once the statement has too many combinations."""
        if len(options) > 1 and len(options) * prod(count for _, count in self.choices) > _MAX_COMBINATIONS:
            return DROPPED
        return self.choose(options)

    def get(self, key: Key) -> str | None:
        options = self.state.get(key)
        value = self.choose_text(options) if key[0] in (Kind.VARIABLE, Kind.FILE) else self.choose(options)
        self.context.budget.spend(0.05 + len(value or "") / 200)
        if len(options) > 1 and value != DROPPED:
            self.set(key, value)
        return value

    def set(self, key: Key, value: str | None) -> None:
        self.context.budget.spend(len(self.state.values) / 500)
        self.state = self.state.updated({key: (value,)})

    @property
    def location(self) -> Location:
        if len(self.state.locations) > 1:
            self.move(self.choose(self.state.locations))
        return self.state.locations[0]

    def move(self, location: Location) -> None:
        self.state = replace(self.state, locations=(location,))

    @property
    def cwd(self) -> str:
        return self.location.cwd

    def path(self, word: str) -> str:
        return resolve(word, self.cwd, self.context.home)

    def call(self, words: tuple[str, ...], stdin: str | None = None) -> Call:
        elsewhere = self.context.elsewhere or any(key in self.state.values for key in _REDIRECTS_GIT)
        return Call(words, self.cwd, stdin, elsewhere, self.context.guessed, self.location.after_failed_cd)

    def file(self, word: str) -> str | None:
        """The text of a file that this command has written."""
        path = self.path(word)
        return "" if path == "/dev/null" else self.get((Kind.FILE, path))

    def file_or_unknown(self, word: str) -> str:
        return UNKNOWN if (text := self.file(word)) is None else text

    def variable_key(self, name: str) -> Key:
        return Kind.VARIABLE, self.get((Kind.REFERENCE, name)) or name

    def variable(self, name: str) -> str:
        if (value := self.get(self.variable_key(name))) is not None:
            return value
        if name in ("PWD", "OLDPWD"):
            return self.cwd if name == "PWD" else self.location.previous
        if name in ("HOME", "USERPROFILE"):
            return self.context.home
        return {"TMPDIR": "/tmp/", "IFS": " "}.get(name, UNKNOWN)

    def assign(self, name: str, value: str) -> None:
        if len(value) > MAX_TEXT:
            raise TooComplexError
        key = self.variable_key(name)
        kept = self.state.get(key) if (Kind.READONLY, name) in self.state.values else ()
        self.set(key, value)
        if kept:
            self.state = self.state.updated({key: union((value,), kept)})

    def apply_assignment(self, text: str) -> None:
        """Follow `name=value`, `name+=value` or `name[index]=value`."""
        if not (found := ASSIGNMENT.fullmatch(text)):
            return
        name, index, appends, value = found.groups()
        if index is None and not appends:
            self.assign(name, value)
        elif index is None and ITEM_END not in value:
            self.assign(name, self.variable(name) + value)
        elif index is None:
            self.assign(name, array(items_of(self.variable(name))) + value)
        else:
            items = items_of(self.variable(name))
            at = int(index) if re.fullmatch("[0-9]{1,2}", index) else self.choose(range(len(items) + 1))
            items += [""] * (at + 1 - len(items))
            items[at] = items[at] + value if appends else value
            self.assign(name, array(items))

    def export(self, assignment: str) -> None:
        self.apply_assignment(assignment)
        self.set((Kind.EXPORTED, re.split(r"\W", assignment)[0]), "yes")
