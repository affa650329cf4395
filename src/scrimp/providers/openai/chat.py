"""OpenAI's Chat Completions API, and the many servers that copy it."""

from __future__ import annotations

from collections.abc import Mapping

from scrimp.core.conversation import Field, Message, Preamble, Role, ToolCall, ToolResult
from scrimp.providers.dialect import (
    Endpoint,
    Json,
    Reply,
    as_dict,
    as_dicts,
    as_str,
    field_value,
    role_of,
    texts_at,
    texts_of,
)
from scrimp.providers.openai.common import arguments_of, asks_for_long_cache, error_of, usage_of


class OpenAIChat:
    name = "chat"
    provider = "openai"
    history_key = "messages"
    envelope_keys: tuple[str, ...] = ()
    metered_marks: tuple[bytes, ...] = (b'"prompt_tokens"', b'"finish_reason":"', b'"finish_reason": "')

    def endpoint(self, path: str) -> Endpoint | None:
        return Endpoint.GENERATE if path.endswith("/chat/completions") else None

    def preamble(self, fields: Mapping[str, Field], path: str) -> Preamble:
        return Preamble(
            model=as_str(field_value(fields, "model")),
            tools=fields.get("tools"),
            effort=as_str(field_value(fields, "reasoning_effort")),
            long_cache=asks_for_long_cache(fields),
        )

    def message(self, item: Json, raw: bytes) -> Message:
        if item.get("role") == "tool":
            outputs = texts_at(item.get("content"), ("content",))
            results = [ToolResult(as_str(item.get("tool_call_id")), output, path) for output, path in outputs]
            return Message(Role.USER, results=results, raw=raw)
        calls = [_call(call) for call in as_dicts(item.get("tool_calls"))]
        return Message(role_of(item.get("role")), texts_of(item.get("content")), calls, raw=raw)

    def fold(self, reply: Reply, event: Json) -> None:
        reply.id = as_str(event.get("id")) or reply.id
        reply.model = as_str(event.get("model")) or reply.model
        reply.tier = as_str(event.get("service_tier")) or reply.tier
        choices = as_dicts(event.get("choices"))
        reply.is_finished |= any(choice.get("finish_reason") for choice in choices)
        reply.awaits_tools |= any(choice.get("finish_reason") == "tool_calls" for choice in choices)
        for holder in (*choices, event):  # some compatible servers put usage inside a choice
            if stated := as_dict(holder.get("usage")):
                reply.usage = usage_of(stated, "prompt_tokens", "completion_tokens")
                reply.is_finished |= not choices or event.get("object") == "chat.completion"

    def error(self, status: int, message: str) -> Json:
        return error_of(status, message)


def _call(call: Json) -> ToolCall:
    tool = as_dict(call.get("function") or call.get("custom"))
    written = tool.get("arguments", tool.get("input"))
    return ToolCall(as_str(call.get("id")), as_str(tool.get("name")), arguments_of(written))
