"""A recorded conversation, and the requests that an agent would send for it."""

import gzip
import json
import random
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from referee.blocks import Json, as_blocks, count_tokens, marked, text_of
from referee.native import conversations_in
from scrimp.transcripts.files import transcripts_at

_PROMPT_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_MAX_FILLER_TOKENS = 60_000


@dataclass(frozen=True)
class Recording:
    """One conversation. Its messages alternate from user to assistant, and each pair is a step."""

    name: str
    repository: str  # where it was published, if it was
    system: str
    tools: list[Json]
    messages: list[Json]
    usage: list[Json]  # for each step, as it was billed; empty where that is not known
    timestamps: list[float | None]
    ttl: str  # of the cache, as the agent asked

    @classmethod
    def of(cls, stored: Json) -> "Recording":
        """Make up the system prompt and the tools, where they were not recorded."""
        messages = [message | {"content": as_blocks(message["content"])} for message in stored["messages"]]
        unknown = [None] * len(messages)
        usage = [one or {} for one in stored["usage"] or unknown]
        was_long = any((one.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") for one in usage)
        return cls(
            name=stored["id"],
            repository=stored.get("source", {}).get("repo", ""),
            system=stored["system"] or _filler(stored["id"], messages[0], usage[0]),
            tools=stored["tools"] or _tools_called(messages),
            messages=messages,
            usage=usage,
            timestamps=stored["timestamps"] or unknown,
            ttl="1h" if was_long else "5m",
        )

    @property
    def session(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, self.name))

    def request(self, history: list[Json], model: str) -> Json:
        """Put cache breakpoints on the system prompt and the last two user messages, as Claude Code does."""
        messages = list(history)
        for at in (-1, -3) if len(messages) > 2 else (-1,):
            messages[at] = messages[at] | {"content": marked(messages[at]["content"], self.ttl)}
        return {
            "model": model,
            "max_tokens": 32000,
            "stream": True,
            "messages": messages,
            "system": marked(as_blocks(self.system), self.ttl),
            "tools": self.tools,
            "metadata": {"user_id": json.dumps({"session_id": self.session})},
        }

    def output_tokens(self, step: int) -> int:
        """Return what was billed, thinking included, or 0."""
        return self.usage[step].get("output_tokens") or 0

    def pause_before(self, step: int) -> float:
        before, now = self.timestamps[step - 1], self.timestamps[step]
        return max(now - before, 0) if step and before and now else 0


def recordings_at(path: Path, every: int = 1, agent: str = "") -> Iterator[Recording]:
    """Yield the conversations in a file or a folder, whether recordings or agents' own transcripts."""
    if not path.exists():
        raise SystemExit(f"no file or folder {path}")
    wanted = (one for one in _stored_at(path) if one["id"].startswith(agent))
    stored = None
    for stored in islice(wanted, 0, None, every):
        yield Recording.of(stored)
    if stored is None:
        raise SystemExit(f"no conversation in {path}; give a folder of transcripts, as ~/.claude/projects")


def _stored_at(path: Path) -> Iterator[Json]:
    for transcript in transcripts_at([path]):
        if stored := _as_recording(transcript.path):
            yield stored
        else:
            yield from conversations_in(transcript)


def _as_recording(path: Path) -> Json | None:
    if not path.name.endswith(".json.gz"):
        return None
    try:
        stored = json.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        return None  # the reader of transcripts will say what is wrong
    return stored if isinstance(stored, dict) and {"id", "messages", "usage"} <= stored.keys() else None


def _tools_called(messages: list[Json]) -> list[Json]:
    fields: dict[str, set[str]] = {}
    for message in messages:
        for call in (block for block in message["content"] if block["type"] == "tool_use"):
            fields.setdefault(call["name"], set()).update(call["input"])
    return [
        {
            "name": name,
            "description": name,
            "input_schema": {"type": "object", "properties": {key: {} for key in sorted(keys)}},
        }
        for name, keys in sorted(fields.items())
    ]


def _filler(seed: str, first_message: Json, first_usage: Json) -> str:
    """Make the first prompt as long as it was billed, so that savings are shares of a real bill."""
    known = sum(count_tokens(text_of(block)) for block in first_message["content"])
    missing = min(sum(first_usage.get(key) or 0 for key in _PROMPT_FIELDS) - known, _MAX_FILLER_TOKENS)
    letters = random.Random(seed)
    words = ("".join(letters.choices("abcdefghiklmnoprstu", k=4)) for _ in range(missing))
    return " ".join(["You are a coding agent.", *words])
