"""Translate Claude Code's hook input and output. Its own objects are copied, so unknown fields survive."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from scrimp.core.hooks import EventKind, HookEvent, HookReply
from scrimp.providers.dialect import Json, as_dict, as_str

HOST = "claude"
EXPAND_TOOL = "mcp__scrimp__expand"
EVENT_NAMES = {  # it reports a compaction as a session's start
    EventKind.SESSION_START: "SessionStart",
    EventKind.PROMPT: "UserPromptSubmit",
    EventKind.TOOL_CALL: "PreToolUse",
    EventKind.TOOL_RESULT: "PostToolUse",
    EventKind.TOOL_FAILURE: "PostToolUseFailure",
    EventKind.STOP: "Stop",
}
_KINDS = {name: kind for kind, name in EVENT_NAMES.items()}
_MAX_SEARCH_LENGTH, _MAX_MCP_RESULT_LENGTH = 20_000, 50_000  # characters that it shows without saving them
_NUMBER = re.compile(r"^\d+\t", re.MULTILINE)
_WANTED_ROWS = (b'"api-request"', b'"api-request-shape"', b'"deferred_tools_delta"')


class _Output(NamedTuple):
    """The text of a tool's response, and the response with another text in its place."""

    text: str = ""
    replaced_by: Callable[[str], object] = lambda shown: None
    is_renumbered: bool = False


def read(sent: Json) -> HookEvent:
    output, subagent = _output_of(sent), as_str(sent.get("agent_id"))
    kind = _KINDS[sent["hook_event_name"]]
    if kind is EventKind.SESSION_START and sent.get("source") == "compact":
        kind = EventKind.COMPACTION
    is_main = not (subagent or sent.get("agent_type"))  # other agents choose their own tools
    can_expand = output.text and is_main and _has_expand_tool(as_str(sent.get("transcript_path")))
    return HookEvent(
        kind=kind,
        host=HOST,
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
        expand_tool=EXPAND_TOOL if can_expand else "",
    )


def write(sent: Json, reply: HookReply) -> Json:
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
    """Find the response's text. Long output is left alone: the model gets only a preview and a path of it."""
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
    """Find the text of a `Read`, whose lines Claude Code numbers after the hook, from `startLine` on.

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


def _has_expand_tool(transcript: str) -> bool:
    """Read from the session's transcript whether its model has the expand tool. In doubt, it has not.

    The transcript lists the tools of each request, after every flag, deny rule and server failure has had its
    effect. A tool that is taken away later stays in that list, and a separate row retracts it.
    """
    try:
        path = Path(transcript)
        return path.is_file() and _tracker_of(path, path.stat().st_ino).has_tool()
    except (OSError, ValueError):
        return False


class _ToolTracker:
    """Follows a transcript, reading only what it has gained since the last call."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset, self._lock = path, 0, threading.Lock()
        self._shapes: dict[str, bool] = {}  # by hash: whether those tools include ours
        self._is_listed = self._is_retracted = False

    def has_tool(self) -> bool:
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):  # it is still being written
                    break
                self._offset += len(line)
                if any(kind in line for kind in _WANTED_ROWS):
                    with suppress(ValueError, LookupError, TypeError, AttributeError):
                        self._note(json.loads(line))
            return self._is_listed and not self._is_retracted

    def _note(self, row: dict[str, Any]) -> None:
        if row["type"] == "api-request-shape":
            if tools := row["shape"]["tools"]:  # a side request, as for a title, has none
                self._shapes[row["shapeHash"]] = _holds_ours(tools)
        elif row["type"] == "api-request":
            self._is_listed = self._shapes.get(row["shapeHash"], self._is_listed)
        elif _holds_ours((change := row["attachment"]).get("retractedTools", ())):
            self._is_retracted = True
        elif EXPAND_TOOL in change.get("restoredNames", ()):
            self._is_retracted = False


@lru_cache(64)
def _tracker_of(path: Path, _inode: int) -> _ToolTracker:
    return _ToolTracker(path)


def _holds_ours(tools: list[dict[str, Any]]) -> bool:
    return any(tool.get("name") == EXPAND_TOOL for tool in tools)
