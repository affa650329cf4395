"""Another program's command line, read without knowing its whole grammar."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple


class _Use(NamedTuple):
    start: int
    stop: int
    value: str


class Arguments(tuple[str, ...]):
    """What follows a bare `--` is never taken for an option."""

    __slots__ = ()

    def has(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self[: self._end])

    def starts_with(self, *commands: str) -> bool:
        return bool(self) and self[0] in commands

    def values(self, *names: str) -> list[str]:
        return [use.value for use in self._uses(names)]

    def value(self, *names: str) -> str:
        return next(reversed(self.values(*names)), "")

    def without(self, *names: str) -> Arguments:
        dropped = {at for use in self._uses(names) for at in range(use.start, use.stop)}
        return Arguments(word for at, word in enumerate(self) if at not in dropped)

    def with_first(self, *words: str) -> Arguments:
        return self._with(0, words)

    def with_last(self, *words: str) -> Arguments:
        return self._with(self._end, words)

    def with_after(self, names: tuple[str, ...], *words: str) -> Arguments:
        """Put `words` after the last use of an option, or first if it is not used."""
        return self._with(max((use.stop for use in self._uses(names)), default=0), words)

    def with_option(self, name: str, value: str) -> Arguments:
        return self.with_last(f"{name}={value}") if value else self

    def with_operand(self, word: str) -> Arguments:
        return Arguments((*self, word) if "--" in self else (*self, "--", word))

    @property
    def _end(self) -> int:
        return self.index("--") if "--" in self else len(self)

    def _with(self, at: int, words: tuple[str, ...]) -> Arguments:
        return Arguments((*self[:at], *words, *self[at:]))

    def _uses(self, names: tuple[str, ...]) -> Iterator[_Use]:
        end = self._end
        for at, word in enumerate(self[:end]):
            name, equals, value = word.partition("=")
            if name in names and equals:
                yield _Use(at, at + 1, value)
            elif name in names and at + 1 < end:
                yield _Use(at, at + 2, self[at + 1])
