"""The interface of a codec: it names runs of lines that could be left out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

from scrimp.codecs.focus import Focus
from scrimp.codecs.reading import Reading

LARGE, HUGE = 400_000, 8_000_000  # characters: the usual values of `Codec.largest`


@dataclass(frozen=True, slots=True)
class Fold:
    """Lines that could be left out: `start` up to, and not including, `stop`."""

    start: int
    stop: int
    label: str = ""  # what they are; the marker adds how many
    doubt: float = 0.5  # 0 for noise, 1 for what the model probably wants; above 0, only `deep` hides it
    summary: str = ""  # the whole text of the marker, in place of a label. Such a fold is never split
    quotes_failures: bool = False  # the summary itself shows what failed, so a failure line may be folded
    withholds: bool = True  # False where the same text is shown elsewhere in the request
    source: tuple[int, int] = (0, 0)  # start and stop of that text, where it is in this same result
    needs: bytes = b""  # the key of that text, where it is not


class Codec(Protocol):
    """Finds what could be left out of one kind of tool result."""

    name: str
    largest: int  # characters that it can get through well within the deadline

    def folds(self, reading: Reading, focus: Focus) -> Iterable[Fold]:
        """Propose folds. Each is priced later, and a marker is rendered for those that are used."""


def runs_of(indexes: Iterable[int], shortest: int = 1) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of consecutive indexes."""
    for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
        members = [index for _, index in run]
        if len(members) >= shortest:
            yield members[0], members[-1] + 1
