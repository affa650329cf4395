"""What a model took from tool results: lines and names that it wrote, which nobody had said before.

This finds only use that leaves a trace. Text that was read to understand leaves none.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scrimp.codecs.focus import names_in
from scrimp.core.conversation import Message, Role
from scrimp.engine.history import History, ResultEntry

_SHORTEST_QUOTE = 20


@dataclass(frozen=True, slots=True)
class Use:
    step: int  # replies before the one that wrote it
    text: str
    sources: Sequence[ResultEntry]  # every earlier result that holds it, oldest first


def uses(history: History, system: str = "") -> Iterator[Use]:
    said, step = system, 0
    for index, message in enumerate(history.messages):
        written = written_in(message)
        if message.role is Role.ASSISTANT:
            earlier = [entry for entry in history.results if entry.index < index]
            for text in sorted(quotes_in(written) | names_in(written)):
                if text not in said and (
                    sources := [entry for entry in earlier if text in entry.result.text]
                ):
                    yield Use(step, text, sources)
        elif index and history.messages[index - 1].role is Role.ASSISTANT:
            step += 1
        said += "\n" + written


def written_in(message: Message) -> str:
    return "\n".join([*message.texts, *(text for call in message.calls for text in call.strings)])


def quotes_in(written: str) -> set[str]:
    return {line for line in map(str.strip, written.splitlines()) if len(line) >= _SHORTEST_QUOTE}
