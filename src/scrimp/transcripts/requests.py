"""The requests that an agent would have sent, rebuilt from the steps of its transcript."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from scrimp.providers.dialect import Json, as_str
from scrimp.transcripts.events import Call
from scrimp.transcripts.steps import Step

# A first request with no tool at all would be taken for a side call, such as one for a title.
_ANY_TOOL: Json = {"name": "tool", "input_schema": {"type": "object"}}


class Rebuilt(NamedTuple):
    call: Call
    dialect: str
    body: bytes
    awaits_tools: bool = False  # its reply called one


def rebuild(steps: Iterable[Step]) -> Iterator[Rebuilt]:
    """Claude's cache needs markers, so it gets its own dialect. Other caches all work as OpenAI's does."""
    first, is_claude, messages, cache_mark = Step(), False, list[str](), Json()
    for step, following in pairwise(chain(steps, [Step()])):
        usage = step.call.usage
        if step.is_first:
            first, is_claude, messages, cache_mark = step, "claude" in step.call.model, [], {}
        if usage.cache_write or (usage.cache_read and not cache_mark):
            is_long = usage.cache_write_long > usage.cache_write_short
            cache_mark = {"cache_control": {"type": "ephemeral", "ttl": "1h" if is_long else "5m"}}
        messages += map(json.dumps, _anthropic_messages(step) if is_claude else _chat_messages(step))
        fields = _anthropic_fields(first) | cache_mark if is_claude else _chat_fields(first)
        opening = json.dumps({"model": step.call.model, **fields}).removesuffix("}")
        body = f'{opening},"messages":[{",".join(messages)}]}}'
        yield Rebuilt(step.call, "anthropic" if is_claude else "chat", body.encode(), bool(following.uses))


def _blocks(texts: Iterable[str]) -> list[Json]:
    return [{"type": "text", "text": words} for words in texts if words]


def _anthropic_fields(first: Step) -> Json:
    return {"system": _blocks(first.system), "tools": first.tools or [_ANY_TOOL]}


def _anthropic_messages(step: Step) -> Iterator[Json]:
    uses = [{"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments} for use in step.uses]
    if not step.is_first:
        yield {"role": "assistant", "content": _blocks(step.said) + uses}
    results = [
        {
            "type": "tool_result",
            "tool_use_id": one.id,
            "content": _blocks(one.texts),
            "is_error": one.is_error,
        }
        for one in step.outputs
    ]
    yield {"role": "user", "content": results + _blocks(step.asked)}


def _chat_fields(first: Step) -> Json:
    tools = first.tools or [_ANY_TOOL]
    return {"tools": [{"type": "function", "function": {"name": as_str(tool.get("name"))}} for tool in tools]}


def _chat_messages(step: Step) -> Iterator[Json]:
    if step.is_first:
        yield {"role": "system", "content": _blocks(step.system)}
    else:
        calls = [
            {"id": use.id, "function": {"name": use.name, "arguments": json.dumps(use.arguments)}}
            for use in step.uses
        ]
        yield {"role": "assistant", "content": _blocks(step.said), "tool_calls": calls}
    yield from (
        {"role": "tool", "tool_call_id": one.id, "content": _blocks(one.texts)} for one in step.outputs
    )
    if step.asked:
        yield {"role": "user", "content": _blocks(step.asked)}
