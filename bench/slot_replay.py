"""Recorded conversations, played through the slots with no proxy, store or provider."""

import gzip
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from scrimp.codecs.envelope import Route
from scrimp.core.conversation import Conversation, Field, Message, Preamble, Role
from scrimp.core.exchanges import Exchange, RequestKind
from scrimp.core.features import Recovery
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.deciding import decide
from scrimp.pricing.book import PriceBook
from scrimp.pricing.catalogue import profile_of
from scrimp.slots.economics import Economics
from scrimp.slots.history import History
from scrimp.slots.slot import Slot
from scrimp.slots.view import View
from scrimp.wire.clients import Client
from scrimp.wire.dialects.anthropic import AnthropicMessages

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


def play(recording: Recording, slots: list[Slot], model: str, after_step: Callable[[View], None]) -> History:
    history = History(recording.name.encode())
    rates = PriceBook().rates(model, PRICED_ON)
    ttl = "1h" if recording.long_cache else "5m"
    system = Field(b"", [{"text": "", "cache_control": {"type": "ephemeral", "ttl": ttl}}])
    for count in range(1, len(recording.messages)):
        if recording.messages[count].role is not Role.ASSISTANT:
            continue
        messages = recording.messages[:count]
        history.extend(messages)
        tokens = recording.fixed_tokens + history.sources.total()
        view = View(
            conversation=Conversation(b"", Preamble(model=model, system=system), messages, (), {}, {}),
            history=history,
            dialect=DIALECT,
            client=Client(),
            run=Run(),
            settings=Settings(),
            at=0,
            kind=RequestKind.CONTINUATION,
            applied=frozenset(slot.feature for slot in slots),
            route=Route(Recovery.SHELL),
            profile=profile_of(model),
            economics=Economics.of(rates, recording.long_cache, tokens, is_subagent=False),
            fresh=list(history.unpinned),
        )
        draft = decide(slots, view, Exchange(id="", at=0, agent="", dialect=""))
        history.adopt(draft.pins_for(history.unpinned))
        after_step(view)
    history.extend(recording.messages)
    return history
