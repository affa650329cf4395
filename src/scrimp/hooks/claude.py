"""Claude Code's hook input and output. Its own object is copied, so that unknown fields survive."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from scrimp.core.hooks import CLAUDE_EVENTS, CLAUDE_EXPAND_TOOL, Event, EventKind, Reply
from scrimp.hooks.claude_transcript import has_expand_tool
from scrimp.providers.dialect import Json, as_dict, as_str

_KINDS = {name: kind for kind, name in CLAUDE_EVENTS.items()}
_MAX_SEARCH_LENGTH, _MAX_MCP_RESULT_LENGTH = 20_000, 50_000  # characters that it shows without saving them
_NUMBER = re.compile(r"^\d+\t", re.MULTILINE)


class _Output(NamedTuple):
    """The text of a tool's response, and the response with another text in its place."""

    text: str = ""
    replaced_by: Callable[[str], object] = lambda shown: None
    is_renumbered: bool = False


def read(sent: Json) -> Event:
    output, subagent = _output_of(sent), as_str(sent.get("agent_id"))
    kind = _KINDS[sent["hook_event_name"]]
    if kind is EventKind.SESSION_START and sent.get("source") == "compact":
        kind = EventKind.COMPACTION
    is_main = not (subagent or sent.get("agent_type"))  # other agents choose their own tools
    can_expand = output.text and is_main and has_expand_tool(as_str(sent.get("transcript_path")))
    return Event(
        kind=kind,
        host="claude",
        session=as_str(sent.get("session_id")),
        subagent=subagent,
        folder=as_str(sent.get("cwd")),
        model=as_str(sent.get("model")),
        call_id=as_str(sent.get("tool_use_id")),
        tool=as_str(sent.get("tool_name")),
        arguments=dict(as_dict(sent.get("tool_input"))),
        text=output.text
        or as_str(sent.get("prompt") or sent.get("error") or sent.get("last_assistant_message")),
        is_error=kind is EventKind.TOOL_FAILURE,
        is_continued=sent.get("stop_hook_active") is True,
        is_renumbered=output.is_renumbered,
        expand_tool=CLAUDE_EXPAND_TOOL if can_expand else "",
    )


def write(sent: Json, reply: Reply) -> Json:
    name = sent["hook_event_name"]
    general: dict[str, Any] = {"systemMessage": reply.notice}
    own: dict[str, Any] = {
        "updatedToolOutput": reply.shown and _output_of(sent).replaced_by(reply.shown),
        "updatedInput": reply.arguments,
        "additionalContext": reply.context,
    }
    if _KINDS[name] is EventKind.TOOL_CALL and (reason := reply.block or reply.ask):
        own |= {"permissionDecision": "deny" if reply.block else "ask", "permissionDecisionReason": reason}
    elif reply.block:
        general |= {"decision": "block", "reason": reply.block}
    if own := _filled(own):
        general["hookSpecificOutput"] = {"hookEventName": name, **own}
    return _filled(general)


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _output_of(sent: Json) -> _Output:
    """Of long output the model gets a short preview and a file's path, which is less than our forms."""
    tool, response = as_str(sent.get("tool_name")), sent.get("tool_response")
    fields = as_dict(response)
    if tool == "Read" and fields.get("type") == "text":
        return _read_output(fields)
    if tool == "Bash" and not fields.get("persistedOutputPath") and not fields.get("isImage"):
        return _Output(as_str(fields.get("stdout")), lambda shown: {**fields, "stdout": shown})
    if tool == "Grep" and len(hits := as_str(fields.get("content"))) <= _MAX_SEARCH_LENGTH:
        return _Output(hits, lambda shown: {**fields, "content": shown})
    if tool.startswith("mcp__") and len((output := _mcp_output(response)).text) <= _MAX_MCP_RESULT_LENGTH:
        return output
    return _Output()


def _mcp_output(response: object) -> _Output:
    match response:
        case str(whole):
            return _Output(whole, lambda shown: shown)
        case [{"text": str(only)} as block]:
            return _Output(only, lambda shown: [{**as_dict(block), "text": shown}])
    return _Output()


def _read_output(response: Json) -> _Output:
    """Claude Code numbers the lines after the hook, counting on from `startLine`.

    So hidden lines stay as blank ones, and the header is line 0. Only the top of a file has room for it.
    """
    file = as_dict(response.get("file"))
    if file.get("startLine") != 1:
        return _Output()
    lines = as_str(file.get("content")).split("\n")

    def replaced_by(shown: str) -> Json | None:
        if shown.count("\n") != len(lines):
            return None
        return {**response, "file": {**file, "content": _NUMBER.sub("", shown), "startLine": 0}}

    numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
    return _Output(numbered, replaced_by, is_renumbered=True)
