"""The tools `judge` and `judge_info`."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scrimp.core.settings import Settings
from scrimp.judge.client import JudgeClient
from scrimp.judge.wire import InvalidRequestError, read_request, write_reply

# Agents pay for these words on every request.
_JUDGE = (
    "Classify text locally, for no tokens. `questions` maps a key to "
    '{"type": "choice", "instructions", "criteria": {label: description}}, '
    '{"type": "bool", "instructions"} or {"type": "score", "instructions", "criteria": [levels]}. '
    "Good at topic and intent; it cannot reason. Ignore an answer that abstained or whose "
    "answer_confidence is under %g."
)


def add_judge_tools(server: MCPServer, home: Path, settings: Settings) -> None:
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
