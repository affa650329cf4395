"""The content blocks of Anthropic's Messages API: their text, their size, and their form in a stream."""

import json
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# Splits about as a BPE vocabulary does, so that dropping indentation is not overpaid.
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|\d{1,3}| ?[^\w\s]{1,3}|\s{1,32}|.", re.DOTALL)


def count_tokens(text: str) -> int:
    return len(_PIECE.findall(text))


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(block: Json) -> str:
    """Return what the model reads of one block."""
    match block.get("type"):
        case "text":
            return block["text"]
        case "tool_result":
            return "\n".join(text_of(inner) for inner in as_blocks(block.get("content")))
        case "tool_use":
            return "\n".join([block["name"], *_strings(block["input"])])
        case "thinking" | "image":
            return ""
    return json.dumps(unmarked(block))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def marked(blocks: list[Json], ttl: str) -> list[Json]:
    """Return the blocks with a cache breakpoint on the last."""
    control = {"type": "ephemeral"} | ({"ttl": ttl} if ttl == "1h" else {})
    return [*blocks[:-1], blocks[-1] | {"cache_control": control}]


def unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def events_of(message: Json) -> Iterator[bytes]:
    """Yield a reply as server-sent events."""
    usage = message["usage"]
    opening = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield event("message_start", message=opening)
    for index, block in enumerate(message["content"]):
        match block["type"]:
            case "tool_use":
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            case "thinking":
                empty, delta = {"signature": ""}, {"type": "signature_delta", "signature": block["signature"]}
            case _:
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block.get("text", "")}
        yield event("content_block_start", index=index, content_block=block | empty)
        yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", usage={"output_tokens": usage["output_tokens"]}, delta=ending)
    yield event("message_stop")


def thinking_in(stream: bytes) -> list[Json]:
    """Return the thinking blocks of a streamed reply, as a client would send them back."""
    events = (json.loads(line[5:]) for line in stream.splitlines() if b"signature_delta" in line)
    signatures = (one["delta"].get("signature") for one in events)
    return [{"type": "thinking", "thinking": "", "signature": one} for one in signatures if one]
