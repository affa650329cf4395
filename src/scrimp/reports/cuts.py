"""What the model saw beside what the agent sent, from a request's stored bodies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import Struct

from scrimp.core.conversation import Conversation, Field, ToolResult
from scrimp.core.references import ref_from_hash
from scrimp.core.text import to_bytes
from scrimp.store.history import Recorded


class Piece(Struct, omit_defaults=True):
    """A part of the prompt. Tokens are estimated."""

    name: str
    agent_tokens: int
    model_tokens: int


class Cut(Piece, kw_only=True):
    ref: str
    decision: Recorded | None
    agent_sent: str
    model_saw: str


def pieces_of(
    received: Conversation, sent: Conversation, why: Callable[[str], Recorded | None]
) -> list[Piece]:
    """They add up to the whole of each prompt. `why` finds the decision about a reference."""
    before, after = received.preamble, sent.preamble
    pieces = [
        Piece("system prompt", _tokens(before.system), _tokens(after.system)),
        Piece("tool definitions", _tokens(before.tools), _tokens(after.tools)),
        *_cuts(received, sent, why),
    ]
    rest = Piece(
        "other messages",
        received.tokens - sum(piece.agent_tokens for piece in pieces),
        sent.tokens - sum(piece.model_tokens for piece in pieces),
    )
    return [piece for piece in (*pieces, rest) if piece.agent_tokens or piece.model_tokens]


def _cuts(received: Conversation, sent: Conversation, why: Callable[[str], Recorded | None]) -> Iterator[Cut]:
    shown = {place: result for place, _, result in _results(sent)}
    tools = {call.id: call.name for message in received.messages for call in message.calls}
    for place, number, original in _results(received):
        if (seen := shown.get(place, original)).text != original.text:
            ref = ref_from_hash(to_bytes(original.text))
            name = f"message {number}, {original.tool or tools.get(original.call_id) or 'tool'} result"
            texts = {"agent_sent": original.text, "model_saw": seen.text}
            yield Cut(name, original.tokens, seen.tokens, ref=ref, decision=why(ref), **texts)


def _results(conversation: Conversation) -> Iterator[tuple[tuple[str, int], int, ToolResult]]:
    """Each with a place that an added message does not move, and its message's number."""
    seen: Counter[str] = Counter()
    for number, message in enumerate(conversation.messages, 1):
        for result in message.results:
            seen[result.call_id] += 1
            yield (result.call_id, seen[result.call_id]), number, result


def _tokens(field: Field | None) -> int:
    return field.tokens if field else 0
