"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Mapping

from scrimp.core.conversation import Field, Message, Preamble, ToolCall, ToolResult
from scrimp.core.usage import Usage
from scrimp.providers.dialect import (
    Endpoint,
    Json,
    Reply,
    as_dict,
    as_dicts,
    as_str,
    field_value,
    names_prefix_mismatch,
    role_of,
    stated_miss,
    texts_at,
    texts_of,
    token_count,
)

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    404: "not_found_error",
    413: "request_too_large",
}


class AnthropicMessages:
    name = "anthropic"
    provider = "anthropic"
    history_key = "messages"
    envelope_keys: tuple[str, ...] = ()
    metered_marks: tuple[bytes, ...] = (b'"usage"', b"message_stop")

    def endpoint(self, path: str) -> Endpoint | None:
        if path.endswith("/messages") and "/threads/" not in path:  # OpenAI's Assistants API
            return Endpoint.GENERATE
        return Endpoint.COUNT if path.endswith("/messages/count_tokens") else None

    def preamble(self, fields: Mapping[str, Field], path: str) -> Preamble:
        marks = [
            *_marks(as_dicts(field_value(fields, "system"))),
            as_dict(field_value(fields, "cache_control")).get("ttl"),
        ]
        edits = as_dicts(as_dict(field_value(fields, "context_management")).get("edits"))
        return Preamble(
            model=as_str(field_value(fields, "model")),
            system=fields.get("system"),
            tools=fields.get("tools"),
            long_cache="1h" in marks,
            effort=_effort(fields),
            previous_response=as_str(as_dict(field_value(fields, "thread")).get("previous_message_id")),
            is_thread=field_value(fields, "thread") is not None,
            provider_may_drop_history="compaction" in fields
            or any(not as_str(edit.get("type")).startswith("clear_thinking") for edit in edits),
        )

    def message(self, item: Json, raw: bytes) -> Message:
        blocks = as_dicts(item.get("content"))
        return Message(
            role_of(item.get("role")),
            texts=texts_of(item.get("content")),
            calls=[
                ToolCall(as_str(block.get("id")), as_str(block.get("name")), as_dict(block.get("input")))
                for block in blocks
                if block.get("type") == "tool_use"
            ],
            results=[
                ToolResult(as_str(block.get("tool_use_id")), output, path, block.get("is_error") is True)
                for index, block in enumerate(blocks)
                if block.get("type") == "tool_result"
                for output, path in texts_at(block.get("content"), ("content", index, "content"))
            ],
            cache_marks=_marks(blocks),
            has_reasoning=any(block.get("type") in ("thinking", "redacted_thinking") for block in blocks),
            raw=raw,
        )

    def fold(self, reply: Reply, event: Json) -> None:
        message = as_dict(event.get("message")) if event.get("type") == "message_start" else event
        reply.id = as_str(message.get("id")) or reply.id
        reply.model = as_str(message.get("model")) or reply.model
        reply.is_finished |= event.get("type") in ("message", "message_stop")
        _note_outcome(reply, message)
        _note_outcome(reply, as_dict(event.get("delta")))
        if stated := as_dict(message.get("usage")):
            # Counts are cumulative, and a later event leaves out or nulls what it does not restate.
            reply.stated |= {key: number for key, number in stated.items() if number is not None}
            reply.usage = usage_of(reply.stated)
            compactions = [
                i for i in as_dicts(reply.stated.get("iterations")) if i.get("type") == "compaction"
            ]
            reply.extra_usage = sum(map(usage_of, compactions), Usage())
            is_fast = reply.stated.get("speed") == "fast"
            reply.tier = "fast" if is_fast else as_str(reply.stated.get("service_tier"))

    def error(self, status: int, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}


def _effort(fields: Mapping[str, Field]) -> str:
    thinking, output = as_dict(field_value(fields, "thinking")), as_dict(field_value(fields, "output_config"))
    return f"{thinking.get('type')} {thinking.get('budget_tokens')} {output.get('effort')}"


def _note_outcome(reply: Reply, message: Json) -> None:
    reply.awaits_tools |= message.get("stop_reason") in ("tool_use", "pause_turn")
    diagnosis = as_dict(as_dict(message.get("diagnostics")).get("cache_miss_reason"))
    reply.stated_miss = stated_miss(diagnosis.get("type")) or reply.stated_miss
    is_refused = "bound to a different conversation" in as_str(as_dict(message.get("error")).get("message"))
    reply.says_prefix_changed |= is_refused or names_prefix_mismatch(message)


def usage_of(stated: Json) -> Usage:
    split = as_dict(stated.get("cache_creation"))
    long = token_count(split, "ephemeral_1h_input_tokens")
    written = max(
        token_count(stated, "cache_creation_input_tokens"),
        long + token_count(split, "ephemeral_5m_input_tokens"),
    )
    return Usage(
        uncached=token_count(stated, "input_tokens"),
        cache_read=token_count(stated, "cache_read_input_tokens"),
        cache_write_short=written - long,
        cache_write_long=long,
        output=token_count(stated, "output_tokens"),
    )


def _marks(blocks: list[Json]) -> list[str]:
    inner = [nested for block in blocks for nested in as_dicts(block.get("content"))]
    marks = (as_dict(block.get("cache_control")) for block in (*blocks, *inner))
    return [as_str(mark.get("ttl")) or "5m" for mark in marks if mark]
