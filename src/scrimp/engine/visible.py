"""Which names a request already shows, to tell what a result brings that is new."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from scrimp.codecs.focus import names_in
from scrimp.codecs.reading import Reading, unwrap
from scrimp.core.conversation import Message
from scrimp.engine.history import History, ResultEntry

Gaps = Sequence[tuple[int, int]]

_MAX_TEXT = 1_000_000  # characters to catch up on, as after a restart; older text counts as not shown
_LARGEST_RESULT = 200_000


class Visible:
    """An index of the names that a history shows to the model."""

    def __init__(self) -> None:
        self._start(compactions=0)

    def _start(self, compactions: int) -> None:
        self.names: dict[str, int] = {}  # each with the last message that shows it
        self.said: set[str] = set()  # names that the user or the model wrote
        self.drew_on: dict[int, int] = {}  # by message: the oldest one that it took a name from
        self._compactions, self._messages, self._results = compactions, 0, 0

    @classmethod
    def of(cls, history: History, before: int) -> Visible:
        """Return the index of the messages before the one at `before`."""
        visible = history.attached(cls)
        if visible._compactions != len(history.batches):
            visible._start(len(history.batches))
        visible._catch_up(history, before)
        return visible

    def _catch_up(self, history: History, before: int) -> None:
        first, room = before, _MAX_TEXT
        while first > self._messages and room > 0:
            first -= 1
            room -= len(history.messages[first].raw)
        for index in range(first, before):
            self._add_message(history.messages[index], index)
            while (
                self._results < len(history.results)
                and (entry := history.results[self._results]).index <= index
            ):
                self._results += 1
                if entry.index == index and not entry.stub:
                    self._add_result(entry)
        self._messages = max(self._messages, before)

    def _add_message(self, message: Message, index: int) -> None:
        written = [text for call in message.calls for text in call.strings]
        said = names_in("\n".join([*message.texts, *written])[:_LARGEST_RESULT])
        if sources := [self.names[name] for name in said - self.said if name in self.names]:
            self.drew_on[index] = min(sources)
        self.said |= said
        self.names.update(dict.fromkeys(said, index))

    def _add_result(self, entry: ResultEntry) -> None:
        if len(entry.result.text) <= _LARGEST_RESULT:
            reading = Reading(unwrap(entry.result.text).text, entry.intent)
            gaps = entry.pin.gaps if entry.pin else ()
            self.names.update(dict.fromkeys(shown_names(reading, gaps), entry.index))


def shown_names(reading: Reading, gaps: Iterable[tuple[int, int]]) -> set[str]:
    """`gaps` count from 1, inclusive, and come in order."""
    shown, at = [], 0
    for first, last in gaps:
        shown += reading.lines[at : first - 1]
        at = last
    return names_in("\n".join([*shown, *reading.lines[at:]])[:_LARGEST_RESULT])
