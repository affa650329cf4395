"""Gemini's generateContent, bare or in Code Assist's envelope."""

from support.provider.request import Block, Refusal, canonical, content_blocks, tool_blocks
from support.provider.script import Call

NAME = "gemini"
_STATUSES = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE"}


def read(body):
    system = body.get("systemInstruction") or {}
    blocks = tool_blocks(body.get("tools")) + content_blocks("system", system.get("parts"))
    for content in body["contents"]:
        role = "assistant" if content.get("role") == "model" else "user"
        blocks += [_block(role, part) for part in content["parts"] if not part.get("thought")]
    return blocks


def check(request):
    waiting, is_signed = 0, True
    for content in [*request.body["contents"], None]:
        parts = content["parts"] if content else []
        if content and not parts:
            raise Refusal("contents.parts must not be empty.")
        if sum("functionResponse" in part for part in parts) != waiting:
            raise Refusal("The number of function response parts must equal that of function call parts.")
        calls = [part for part in parts if "functionCall" in part]
        if content and content.get("role") != "model" and not waiting:
            is_signed = True  # only the user's current turn is checked
        is_signed &= not calls or bool(calls[0].get("thoughtSignature"))
        waiting = len(calls)
    if not is_signed:
        raise Refusal("Function call is missing a thought_signature in functionCall parts.")


def answer(request, step, usage):
    if isinstance(step, Call):
        call = {"name": step.tool, "args": step.input}
        part = {"functionCall": call, "thoughtSignature": f"signed{request.number:06}"}
    else:
        part = {"text": step.text}
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "modelVersion": step.model or request.model,
        "responseId": f"resp{request.number:06}",
        "usageMetadata": {
            "promptTokenCount": usage.prompt,
            "cachedContentTokenCount": usage.read,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.prompt + usage.output,
        },
    }
    if "/v1internal" in request.path:
        reply = {"response": reply, "traceId": reply["responseId"]}
    return reply, [reply]


def error(status, message):
    return {
        "error": {"code": status, "message": message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}
    }


def _block(role, part):
    if call := part.get("functionCall"):
        return Block(role, "call", canonical([call["name"], call.get("args")]), call.get("id", ""))
    if result := part.get("functionResponse"):
        response = result["response"]
        if not isinstance(response, dict):
            raise Refusal("Invalid value at 'function_response.response': expected an object.")
        is_text = response.keys() == {"output"} and isinstance(response["output"], str)
        return Block(
            role, "result", response["output"] if is_text else canonical(response), result.get("id", "")
        )
    return content_blocks(role, [part])[0]
