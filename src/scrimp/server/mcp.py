"""The tools that `scrimp mcp` serves over the Model Context Protocol.

Every agent starts this server, so a tool imports what it needs only when it is added.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scrimp.core.errors import ScrimpError
from scrimp.core.references import Reference
from scrimp.core.settings import Settings

_LOCAL = ToolAnnotations(read_only_hint=True, open_world_hint=False)

# Agents pay for the descriptions on every request, so they are short.
_EXPAND = (
    "Get back the exact text of a tool result that scrimp shortened. "
    "`ref` is REF, or REF:A-B for lines A to B. `grep` keeps only the matching lines."
)
_RECALL = (
    "After this conversation has been summarised, get back what the summary left out: the user's exact "
    "words, or an earlier tool result. `query` searches by keywords; without it, the user's messages are "
    "listed. `entry` is N, or N:A-B for lines A to B, and returns that text exactly."
)
_ESCAPED = "\n[scrimp: lone surrogates are written as \\uXXXX here; `scrimp expand` prints the exact bytes]"
_LOAD_TOOLS = "Load tools that a note lists as not loaded. `query` is their names, or what you need."
_UNANSWERED = (
    "This call loaded nothing. Tools that you can see are ready; ask for any other by its exact name."
)
_JUDGE = (
    "Classify text locally, for no tokens. `questions` maps a key to "
    '{"type": "choice", "instructions", "criteria": {label: description}}, '
    '{"type": "bool", "instructions"} or {"type": "score", "instructions", "criteria": [levels]}. '
    "Good at topic and intent; it cannot reason. Ignore an answer that abstained or whose "
    "answer_confidence is under %g."
)
_WHERE = (
    "Rank this project's files for a task, with the matching symbols and lines. "
    "`query` is a name, a few words or a whole issue; keep any traceback."
)
_MAX_FILES = 30


def add_expand_tool(server: MCPServer, original_of: Callable[[str], str]) -> None:
    """Add `expand`, which returns the text that scrimp hid."""

    @server.tool(
        description=_EXPAND,
        annotations=_LOCAL,
        meta={"anthropic/alwaysLoad": True},  # else Claude Code spends a step to find it
        structured_output=False,
    )
    def expand(ref: str, grep: str = "") -> str:
        try:
            wanted = Reference.parse(ref)
            original = original_of(wanted.ref)
            text = wanted.grep(original, grep) if grep else wanted.cut(original)
        except ScrimpError as error:
            raise ToolError(str(error)) from error
        if grep and not text:
            return f"{wanted.ref} exists, but no line matches."
        sendable = text.encode(errors="backslashreplace").decode()  # MCP carries only valid UTF-8
        return text if sendable == text else sendable + _ESCAPED


def add_recall_tool(server: MCPServer) -> None:
    """Add `recall`. It takes no path or id, so a model can read its own conversation and no other."""
    from scrimp.transcripts import recall as transcripts

    @server.tool(
        description=_RECALL, annotations=_LOCAL, meta={"anthropic/alwaysLoad": True}, structured_output=False
    )
    def recall(context: Context, query: str = "", entry: str | int = "") -> str:
        try:
            path = transcripts.own_transcript(os.environ, dict(context.request_context.meta or {}))
            return transcripts.recall(path, query, str(entry)).encode(errors="backslashreplace").decode()
        except ScrimpError as error:
            raise ToolError(str(error)) from error


def add_load_tool(server: MCPServer) -> None:
    """Add `load_tools`. The proxy replaces its result with the tools that it asks for."""

    @server.tool(description=_LOAD_TOOLS, annotations=_LOCAL, structured_output=False)
    def load_tools(query: str) -> str:
        return _UNANSWERED


def add_judge_tools(server: MCPServer, home: Path, settings: Settings) -> None:
    """Add `judge` and `judge_info`."""
    from scrimp.judge.client import JudgeClient
    from scrimp.judge.wire import InvalidRequestError, read_request, write_reply

    client = JudgeClient(home, settings.judge)
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=settings.judge.url is not None)

    @server.tool(description=_JUDGE % settings.judge.gate, annotations=hints, structured_output=False)
    async def judge(state: str | dict[str, Any] | list[Any], questions: dict[str, Any]) -> dict[str, object]:
        try:
            request = read_request({"state": state, "questions": questions})
        except InvalidRequestError as error:
            raise ToolError(str(error)) from error
        return write_reply(request, await asyncio.to_thread(client.ask, request.state, request.questions))

    @server.tool(description="The judge's models and state.", annotations=hints, structured_output=False)
    async def judge_info() -> dict[str, object]:
        if info := await asyncio.to_thread(client.info):
            return {"running": True, **msgspec.to_builtins(info)}
        return {"running": False, "model": settings.judge.model, "note": "it starts with the first question"}


def add_where_tool(server: MCPServer, home: Path, repository: Path) -> None:
    """Add `where`. It takes no path, so a model can search `repository` and nothing else."""
    from scrimp.graph import open_graph

    def search(query: str, top: int) -> str:
        with open_graph(repository, home) as graph:
            graph.refresh(workers=2)
            matches = graph.rank(query, top).matches
        found = "\n".join("\n  ".join([match.path, *match.lines()]) for match in matches)
        return found or "No file matches the query."

    @server.tool(description=_WHERE, annotations=_LOCAL, structured_output=False)
    async def where(query: str, top: int = 5) -> str:
        if not 1 <= top <= _MAX_FILES:
            raise ToolError(f"top is out of range; give a number from 1 to {_MAX_FILES}")
        try:
            return await asyncio.to_thread(search, query, top)
        except ScrimpError as error:
            raise ToolError(str(error)) from error
