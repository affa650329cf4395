"""Everything that a shell may remember at one point of a script, over all the ways to get there."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import NamedTuple, TypeVar

from scrimp.guard.shell.call import DROPPED, MAX_TEXT, UNKNOWN

T = TypeVar("T")
MAX_VALUES = 64
ITEM_END = "\ue005"  # follows each item of an array
_SEPARATORS = re.compile(rf"[\s:,{ITEM_END}]+")


class Kind(IntEnum):
    VARIABLE = auto()  # the positional parameters are the array "@"
    EXPORTED = auto()
    READONLY = auto()
    REFERENCE = auto()  # the variable that a `declare -n` name stands for
    SHADOWED = auto()  # the value that a local variable hides
    FUNCTION = auto()
    ALIAS = auto()
    TRAP = auto()
    OPTION = auto()
    FILE = auto()  # text written earlier in this command
    FOLDER = auto()  # known to exist
    OUTPUT = auto()  # set only while something reads it


Key = tuple[Kind, str]
Values = tuple[str | None, ...]  # None: this command has not set it
UNSET: Values = (None,)
OUTPUT = (Kind.OUTPUT, "")
ERREXIT = (Kind.OPTION, "errexit")
PARAMETERS = (Kind.VARIABLE, "@")
_OUTLIVES_SHELL = {Kind.FILE, Kind.FOLDER, Kind.OUTPUT}


class Location(NamedTuple):
    """The working folder, with the ways back from it."""

    cwd: str
    previous: str = UNKNOWN
    stack: tuple[str, ...] = ()
    after_failed_cd: bool = False


@dataclass(frozen=True, slots=True)
class State:
    """Each key's values are kept apart from the others', so branches add values but never states.

    Values past `MAX_VALUES` are replaced by `DROPPED`, which stands for any value at all.
    """

    locations: tuple[Location, ...]
    values: Mapping[Key, Values] = field(default_factory=dict)

    def get(self, key: Key) -> Values:
        return self.values.get(key, UNSET)

    def updated(self, changes: Mapping[Key, Values]) -> State:
        return State(self.locations, {**self.values, **changes})

    def without(self, *kinds: Kind) -> State:
        return State(self.locations, {key: held for key, held in self.values.items() if key[0] not in kinds})

    def names(self, kind: Kind) -> list[str]:
        return [name for its_kind, name in self.values if its_kind is kind]

    def join(self, other: State) -> State:
        if other is self:
            return self
        values = self.values
        if other.values is not values:
            values = {key: union(self.get(key), other.get(key)) for key in {**values, **other.values}}
        return State(_union(self.locations, other.locations, Location(DROPPED)), values)

    def printing(self, texts: Iterable[str | None]) -> State:
        if self.get(OUTPUT) == UNSET:
            return self
        return self.updated({OUTPUT: concatenated(self.get(OUTPUT), tuple(texts))})

    def after_child(self, child: State) -> State:
        """This shell once a subshell or a program has ended in the state `child`."""
        return self.without(*_OUTLIVES_SHELL).updated(
            {key: held for key, held in child.values.items() if key[0] in _OUTLIVES_SHELL}
        )

    def doubting(self, names: Iterable[str]) -> State:
        """These variables may also hold something unknown."""
        keys = [(Kind.VARIABLE, name) for name in names if name != "@"]
        return self.updated({key: union(self.get(key), (UNKNOWN,)) for key in keys})

    def has_grown(self, before: State) -> bool:
        return self.locations != before.locations or bool(self._grown_keys(before))

    def widened(self, before: State) -> State:
        """Stop following whatever has gained values since `before`, so that a loop comes to rest."""
        state = self.updated({key: union(self.get(key), (DROPPED,)) for key in self._grown_keys(before)})
        if self.locations == before.locations:
            return state
        return replace(state, locations=_union(self.locations, (Location(DROPPED),), Location(DROPPED)))

    def _grown_keys(self, before: State) -> list[Key]:
        return [key for key, held in self.values.items() if _adds_to(before.get(key), held)]


def union(first: Values, second: Values) -> Values:
    return _union(first, second, DROPPED)


def concatenated(starts: Values, ends: Values) -> Values:
    texts = [
        _appended(start or "", end or "") for start in starts for end in ends[: 4 * MAX_VALUES // len(starts)]
    ]
    return union((), (*texts, DROPPED) if len(texts) < len(starts) * len(ends) else tuple(texts))


def array(items: Iterable[str]) -> str:
    return "".join(item + ITEM_END for item in items)


def items_of(value: str) -> list[str]:
    return value.removesuffix(ITEM_END).split(ITEM_END) if value else []


def _appended(start: str, end: str) -> str:
    if start == DROPPED or (end == UNKNOWN and start.endswith(UNKNOWN)):
        return start
    return start + end if len(start) + len(end) <= MAX_TEXT else DROPPED


def _union(first: tuple[T, ...], second: tuple[T, ...], overflow: T) -> tuple[T, ...]:
    if first is second or overflow in first:
        return first
    both = tuple(dict.fromkeys(first + second))
    return both if len(both) <= MAX_VALUES else (*both[: MAX_VALUES - 1], overflow)


def _adds_to(old: Values, new: Values) -> bool:
    """A list that only repeats its words, as `all="$all $one"` does in a loop, holds nothing new."""
    added = [value for value in new if value not in old]
    if not added:
        return False
    known = {word for value in old for word in _SEPARATORS.split(value or "")}
    return not all(
        value and any(part and part in value for part in old) and known.issuperset(_SEPARATORS.split(value))
        for value in added
    )
