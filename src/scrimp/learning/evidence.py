"""What a model took from tool results: lines and names that it wrote, which nobody had said before.

This finds only use that leaves a trace. Text that was read to understand leaves none.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from scrimp.codecs.focus import names_in
from scrimp.codecs.reading import unwrap
from scrimp.core.conversation import Message, Role
from scrimp.core.references import split_lines
from scrimp.engine.history import History, ResultEntry

Gaps = Sequence[tuple[int, int]]  # the first and last of each run of hidden lines

_MIN_QUOTE_LENGTH = 20


@dataclass(frozen=True, slots=True)
class TextUse:
    """A line or a name that a reply took from a tool result."""

    step: int  # replies before the one that wrote it
    text: str
    sources: Sequence[ResultEntry]  # every earlier result that holds it, oldest first


def uses(history: History, system: str = "") -> Iterator[TextUse]:
    said, step = system, 0
    for index, message in enumerate(history.messages):
        written = written_in(message)
        if message.role is Role.ASSISTANT:
            earlier = [entry for entry in history.results if entry.index < index]
            for text in sorted(quotes_in(written) | names_in(written)):
                if text not in said and (
                    sources := [entry for entry in earlier if text in entry.result.text]
                ):
                    yield TextUse(step, text, sources)
        elif index and history.messages[index - 1].role is Role.ASSISTANT:
            step += 1
        said += "\n" + written


def written_in(message: Message) -> str:
    return "\n".join([*message.texts, *(text for call in message.calls for text in call.strings)])


def quotes_in(written: str) -> set[str]:
    return {line for line in map(str.strip, written.splitlines()) if len(line) >= _MIN_QUOTE_LENGTH}


class NeededText:
    """Tells whether a model went on to use text that only one result would have shown it."""

    def __init__(self, uses: Iterable[TextUse]) -> None:
        self._uses: dict[ResultEntry, list[TextUse]] = defaultdict(list)
        self._shown: dict[ResultEntry, str] = {}
        for use in uses:
            for entry in use.sources:
                self._uses[entry].append(use)

    def within(self, entry: ResultEntry, gaps: Gaps) -> bool:
        """Whether hiding these lines of a fresh result would have cost a recovery."""
        own = [use for use in self._uses[entry] if not self._others(use, entry)]
        kept = text_without(entry, gaps) if own else ""
        return any(use.text not in kept for use in own)

    def names(self, entry: ResultEntry) -> set[str]:
        """Return all that was used, and that no other result showed."""
        return {use.text for use in self._uses[entry] if not self._others(use, entry)}

    def from_step(self, entry: ResultEntry, step: int) -> bool:
        """Whether a stub from that step on would have. Older results go first, so only newer ones count."""
        later = (use for use in self._uses[entry] if use.step >= step and use.text in self._as_sent(entry))
        return any(all(other.index < entry.index for other in self._others(use, entry)) for use in later)

    def _others(self, use: TextUse, entry: ResultEntry) -> list[ResultEntry]:
        return [other for other in use.sources if other is not entry and use.text in self._as_sent(other)]

    def _as_sent(self, entry: ResultEntry) -> str:
        if entry not in self._shown:
            self._shown[entry] = text_without(entry, entry.pin.gaps if entry.pin else ())
        return self._shown[entry]


def text_without(entry: ResultEntry, gaps: Gaps) -> str:
    text = unwrap(entry.result.text).text
    if not gaps:
        return text
    lines = split_lines(text)
    for first, last in sorted(gaps, reverse=True):
        del lines[first - 1 : last]
    return "\n".join(lines)
