"""Offer to fold the middle rows of a long CSV result. scrimp decides whether that pays.

The model may want those rows, so their `doubt` is above 0, and only the feature `deep` hides them.
A fold with a doubt of 0 is noise, which `codec` hides too.
"""

import csv
from collections.abc import Callable, Iterator

from scrimp import Codec, Focus, Fold, Reading, hookimpl

KEPT_ROWS = 5  # at each end


class TableRows:
    name = "table_rows"
    largest = 2_000_000

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        lines = reading.lines
        if len(lines) < 6 * KEPT_ROWS or not _is_a_table(lines):
            return
        start, stop = 1 + KEPT_ROWS, len(lines) - KEPT_ROWS
        for at in range(start, stop):
            if any(map(focus.is_named_by_user, lines[at].split(","))):
                yield Fold(start, at, "table rows", doubt=0.2)
                start = at + 1
        yield Fold(start, stop, "table rows", doubt=0.2)


def _is_a_table(lines: list[str]) -> bool:
    try:
        widths = {len(row) for row in csv.reader(lines)}
    except csv.Error:
        return False
    return len(widths) == 1 and widths.pop() >= 3


@hookimpl
def register_codecs(add: Callable[[Codec], None]) -> None:
    add(TableRows())
