"""Deal examples out by conversation, so that none is on both sides of a split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from scrimp.core.examples import Example
from scrimp.core.text import digest

FOLDS = 5


def distinct(examples: Iterable[Example]) -> list[Example]:
    """The first of each key."""
    first: dict[str, Example] = {}
    for example in examples:
        first.setdefault(example.key, example)
    return list(first.values())


def folds_of(examples: Sequence[Example], seed: int = 0, count: int = FOLDS) -> list[int]:
    """One for each example. They come out about even, and do not depend on the examples' order."""
    sizes, dealt, fold = Counter(one.conversation for one in examples), [0] * count, {}
    for conversation in sorted(sizes, key=lambda name: digest(str(seed), name)):
        fold[conversation] = dealt.index(min(dealt))
        dealt[fold[conversation]] += sizes[conversation]
    return [fold[one.conversation] for one in examples]


def split(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """To train on, and to test on: the first fold."""
    folds = folds_of(examples, seed)
    return (
        [one for one, fold in zip(examples, folds, strict=True) if fold],
        [one for one, fold in zip(examples, folds, strict=True) if not fold],
    )
