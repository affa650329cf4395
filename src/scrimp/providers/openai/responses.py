"""OpenAI's Responses API, with Codex's code mode and provider-held history."""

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
    names_prefix_mismatch,
    role_of,
    stated_miss,
    texts_at,
    texts_of,
)
from scrimp.providers.openai.common import arguments_of, asks_for_long_cache, error_of, usage_of

# Other outputs (computer, MCP, tool search) are structured, or were made by the provider.
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class OpenAIResponses:
    name = "responses"
    provider = "openai"
    history_key = "input"
    envelope_keys: tuple[str, ...] = ()
    metered_marks: tuple[bytes, ...] = (b'"response"', b"response.output_item.done")

    def endpoint(self, path: str) -> Endpoint | None:
        if path.endswith(("/responses", "/responses/compact")):
            return Endpoint.GENERATE
        return Endpoint.COUNT if path.endswith("/responses/input_tokens") else None

    def preamble(self, fields: Mapping[str, Field], path: str) -> Preamble:
        held = field_value(fields, "conversation")
        previous = field_value(fields, "previous_response_id") or as_dict(held).get("id") or held
        return Preamble(
            model=as_str(field_value(fields, "model")),
            system=fields.get("instructions"),
            tools=fields.get("tools"),
            effort=as_str(as_dict(field_value(fields, "reasoning")).get("effort")),
            long_cache=asks_for_long_cache(fields),
            previous_response=as_str(previous),
            is_kept=field_value(fields, "store") is not False,
            provider_may_drop_history=field_value(fields, "truncation") == "auto"
            or bool(field_value(fields, "context_management")),
        )

    def message(self, item: Json, raw: bytes) -> Message:
        kind = as_str(item.get("type"))
        if kind.endswith("_output"):
            return Message(Role.USER, results=_results(item), raw=raw)
        if kind.endswith("_call"):
            return Message(Role.ASSISTANT, calls=[_call(item)], raw=raw)
        if kind == "reasoning":
            return Message(Role.ASSISTANT, has_reasoning=True, raw=raw)
        if kind in ("", "message"):
            return Message(role_of(item.get("role")), texts_of(item.get("content")), raw=raw)
        # Tool lists and settings travel as items too, and the model reads them.
        return Message(Role.SYSTEM, [raw.decode(errors="replace")] if "tools" in item else (), raw=raw)

    def fold(self, reply: Reply, event: Json) -> None:
        response = as_dict(event.get("response")) or event
        reply.id = as_str(response.get("id")) or reply.id
        reply.model = as_str(response.get("model")) or reply.model
        reply.tier = as_str(response.get("service_tier")) or reply.tier
        reply.is_finished |= event.get("type") in _LAST_EVENTS or "usage" in event
        if stated := as_dict(response.get("usage")):
            reply.usage = usage_of(stated, "input_tokens", "output_tokens")
        diagnosis = as_dict(response.get("prompt_cache_diagnostics"))
        reply.stated_miss = stated_miss(diagnosis.get("reason")) or reply.stated_miss
        reply.says_prefix_changed |= names_prefix_mismatch(response)
        for item in (*as_dicts(response.get("output")), as_dict(event.get("item"))):
            if as_str(item.get("type")).endswith("_call"):
                call = _call(item)
                reply.calls = [*(known for known in reply.calls if known.id != call.id), call]
                reply.awaits_tools = True

    def error(self, status: int, message: str) -> Json:
        return error_of(status, message)


def _call(item: Json) -> ToolCall:
    name = as_str(item.get("name")) or as_str(item.get("type")).removesuffix("_call")
    if namespace := as_str(item.get("namespace")):
        name = f"{namespace}__{name}"
    if item.get("type") == "custom_tool_call":
        arguments = {"input": as_str(item.get("input"))}
    else:
        arguments = arguments_of(item.get("arguments") or item.get("action") or item.get("operation"))
    return ToolCall(as_str(item.get("call_id")), name, arguments)


def _results(item: Json) -> list[ToolResult]:
    call_id = as_str(item.get("call_id")) or as_str(item.get("id"))
    if item.get("type") in _TEXT_OUTPUTS:
        return [ToolResult(call_id, *found) for found in texts_at(item.get("output"), ("output",))]
    if item.get("type") != "shell_call_output":
        return []
    return [
        ToolResult(call_id, command[stream], ("output", index, stream))
        for index, command in enumerate(as_dicts(item.get("output")))
        for stream in ("stdout", "stderr")
        if isinstance(command.get(stream), str)
    ]
