"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Mapping

from scrimp.core.conversation import Field, Message, Preamble, ToolCall, ToolResult
from scrimp.core.usage import Usage
from scrimp.providers.dialect import (
    Endpoint,
    Json,
    Reply,
    count,
    names_prefix_mismatch,
    role_of,
    stated_miss,
    table,
    tables,
    text,
    texts_at,
    texts_of,
    value,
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
        marks = [*_marks(tables(value(fields, "system"))), table(value(fields, "cache_control")).get("ttl")]
        edits = tables(table(value(fields, "context_management")).get("edits"))
        return Preamble(
            model=text(value(fields, "model")),
            system=fields.get("system"),
            tools=fields.get("tools"),
            long_cache="1h" in marks,
            effort=_effort(fields),
            previous_response=text(table(value(fields, "thread")).get("previous_message_id")),
            is_thread=value(fields, "thread") is not None,
            provider_may_drop_history="compaction" in fields
            or any(not text(edit.get("type")).startswith("clear_thinking") for edit in edits),
        )

    def message(self, item: Json, raw: bytes) -> Message:
        blocks = tables(item.get("content"))
        return Message(
            role_of(item.get("role")),
            texts=texts_of(item.get("content")),
            calls=[
                ToolCall(text(block.get("id")), text(block.get("name")), table(block.get("input")))
                for block in blocks
                if block.get("type") == "tool_use"
            ],
            results=[
                ToolResult(text(block.get("tool_use_id")), output, path, block.get("is_error") is True)
                for index, block in enumerate(blocks)
                if block.get("type") == "tool_result"
                for output, path in texts_at(block.get("content"), ("content", index, "content"))
            ],
            cache_marks=_marks(blocks),
            has_reasoning=any(block.get("type") in ("thinking", "redacted_thinking") for block in blocks),
            raw=raw,
        )

    def fold(self, reply: Reply, event: Json) -> None:
        message = table(event.get("message")) if event.get("type") == "message_start" else event
        reply.id = text(message.get("id")) or reply.id
        reply.model = text(message.get("model")) or reply.model
        reply.is_finished |= event.get("type") in ("message", "message_stop")
        _note_outcome(reply, message)
        _note_outcome(reply, table(event.get("delta")))
        if stated := table(message.get("usage")):
            # Counts are cumulative, and a later event leaves out or nulls what it does not restate.
            reply.stated |= {key: number for key, number in stated.items() if number is not None}
            reply.usage = usage_of(reply.stated)
            compactions = [i for i in tables(reply.stated.get("iterations")) if i.get("type") == "compaction"]
            reply.extra_usage = sum(map(usage_of, compactions), Usage())
            is_fast = reply.stated.get("speed") == "fast"
            reply.tier = "fast" if is_fast else text(reply.stated.get("service_tier"))

    def error(self, status: int, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}


def _effort(fields: Mapping[str, Field]) -> str:
    thinking, output = table(value(fields, "thinking")), table(value(fields, "output_config"))
    return f"{thinking.get('type')} {thinking.get('budget_tokens')} {output.get('effort')}"


def _note_outcome(reply: Reply, message: Json) -> None:
    reply.awaits_tools |= message.get("stop_reason") in ("tool_use", "pause_turn")
    diagnosis = table(table(message.get("diagnostics")).get("cache_miss_reason"))
    reply.stated_miss = stated_miss(diagnosis.get("type")) or reply.stated_miss
    is_refused = "bound to a different conversation" in text(table(message.get("error")).get("message"))
    reply.says_prefix_changed |= is_refused or names_prefix_mismatch(message)


def usage_of(stated: Json) -> Usage:
    split = table(stated.get("cache_creation"))
    long = count(split, "ephemeral_1h_input_tokens")
    written = max(
        count(stated, "cache_creation_input_tokens"), long + count(split, "ephemeral_5m_input_tokens")
    )
    return Usage(
        uncached=count(stated, "input_tokens"),
        cache_read=count(stated, "cache_read_input_tokens"),
        cache_write_short=written - long,
        cache_write_long=long,
        output=count(stated, "output_tokens"),
    )


def _marks(blocks: list[Json]) -> list[str]:
    inner = [nested for block in blocks for nested in tables(block.get("content"))]
    marks = (table(block.get("cache_control")) for block in (*blocks, *inner))
    return [text(mark.get("ttl")) or "5m" for mark in marks if mark]
