"""OpenAI Responses, with Codex's code mode."""

import json

from support.provider.chat import error
from support.provider.request import Block, Refusal, canonical, content_blocks, text_of, tool_blocks
from support.provider.script import Call

__all__ = ["NAME", "answer", "check", "error", "read"]
NAME = "responses"


def read(body):
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    blocks = tool_blocks(body.get("tools")) + content_blocks("system", body.get("instructions"))
    return blocks + [block for item in items for block in _blocks(item)]


def check(request):
    calls, results = ({b.id for b in request.blocks if b.kind == kind} for kind in ("call", "result"))
    if unanswered := calls - results:
        raise Refusal(f"No tool output found for function call {min(unanswered)}.")
    if (orphans := results - calls) and not request.body.get("previous_response_id"):
        raise Refusal(f"No tool call found for function call output with call_id {min(orphans)}.")
    is_standard = (request.body.get("reasoning") or {}).get("mode", "standard") == "standard"
    has_update = any('"type": "configuration_update"' in b.text for b in request.blocks if b.kind == "other")
    if has_update and (request.body.get("truncation") == "auto" or not is_standard):
        raise Refusal("The 'configuration_update' item type is not supported with these settings.")


def answer(request, step, usage):
    number = f"{request.number:06}"
    reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": number}
    response = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": step.model or request.model,
        "status": "completed",
        "output": [reasoning, {"status": "completed", **_item(request, step, number)}],
        "usage": {
            "input_tokens": usage.prompt,
            "input_tokens_details": {"cached_tokens": usage.read, "cache_write_tokens": usage.written},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.prompt + usage.output,
        },
    }
    if b'"compaction_trigger"' in request.raw:
        response["output"] = [{"type": "compaction", "id": f"cmp_{number}", "encrypted_content": number}]
    return response, [{**event, "sequence_number": at} for at, event in enumerate(_events(response))]


def _blocks(item):
    kind = item.get("type", "message")
    if kind == "message":
        return content_blocks(item["role"], item["content"])
    if kind == "additional_tools":
        return tool_blocks(item["tools"])
    if kind.endswith("_output") and "call_id" in item:
        return [Block("user", "result", text_of(item.get("output")), item["call_id"])]
    if kind.endswith("_call") and "call_id" in item:
        what = [item.get(key) for key in ("name", "arguments", "input", "action")]
        return [Block("assistant", "call", canonical(what), item["call_id"])]
    return [] if kind == "reasoning" else [Block("developer", "other", canonical(item))]


def _item(request, step, number):
    if not isinstance(step, Call):
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        return {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    call = {"call_id": request.call_id, "name": step.tool}
    if step.namespace:
        call["namespace"] = step.namespace
    if isinstance(step.input, str):
        return {"type": "custom_tool_call", "id": f"ctc_{number}", "input": step.input, **call}
    return {"type": "function_call", "id": f"fc_{number}", "arguments": json.dumps(step.input), **call}


def _events(response):
    opening = {**response, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(response["output"]):
        is_text = item["type"] == "message"
        empty = {**item, "content": []} if is_text else item
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        if is_text:
            place = {"output_index": index, "content_index": 0, "item_id": item["id"]}
            (part,) = item["content"]
            yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
            yield {"type": "response.output_text.delta", **place, "delta": part["text"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}
