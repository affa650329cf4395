"""Recorded conversations, to be played through the slots."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scrimp.core.conversation import Message
from scrimp.core.text import digest
from scrimp.learning import playback
from scrimp.learning.playback import RecordedConversation
from scrimp.providers.anthropic import AnthropicMessages
from scrimp.providers.prices import PriceBook

DIALECT = AnthropicMessages()
PRICED_ON = 1798156800  # 2026-12-25


@dataclass
class Recording:
    name: str
    repository: str
    system: str
    messages: list[Message]
    fixed_tokens: int
    long_cache: bool
    usage: list[dict]
    timestamps: list[float | None]

    def played(self, model: str = "claude-opus-5-6") -> RecordedConversation:
        return RecordedConversation(
            anchor=digest(self.name),
            at=next(filter(None, self.timestamps), 0),
            model=model,
            rates=PriceBook().rates(model, PRICED_ON),
            system=self.system,
            messages=self.messages,
            fixed_tokens=self.fixed_tokens,
            long_cache=self.long_cache,
        )


def recordings(folder: Path) -> Iterator[Recording]:
    for path in sorted(folder.glob("*.json.gz")):
        recorded = json.loads(gzip.decompress(path.read_bytes()))
        messages = [DIALECT.message(item, json.dumps(item).encode()) for item in recorded["messages"]]
        usage = [step or {} for step in recorded["usage"] or [None] * len(messages)]
        prompt = sum(count or 0 for name, count in usage[0].items() if name.endswith("input_tokens"))
        yield Recording(
            name=recorded["id"],
            repository=recorded["source"]["repo"],
            system=str(recorded["system"] or ""),
            messages=messages,
            fixed_tokens=max(0, min(prompt - messages[0].tokens, 60_000)),
            long_cache=any(
                (step.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") for step in usage
            ),
            usage=usage,
            timestamps=recorded["timestamps"] or [],
        )


def play(recording: Recording, slots: list, model: str, after_step):
    return playback.play(recording.played(model), slots, after_step)
