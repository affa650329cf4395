"""The tool `where`."""

from __future__ import annotations

import asyncio
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scrimp.core.errors import ScrimpError
from scrimp.graph import open_graph

# Agents pay for these words on every request.
_WHERE = (
    "Rank this project's files for a task, with the matching symbols and lines. "
    "`query` is a name, a few words or a whole issue; keep any traceback."
)
_MAX_FILES = 30


def add_where_tool(server: MCPServer, home: Path, repository: Path) -> None:
    """The tool takes no path, so a model can search `repository` and nothing else."""
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    def search(query: str, top: int) -> str:
        with open_graph(repository, home) as graph:
            graph.refresh(workers=2)
            matches = graph.rank(query, top).matches
        found = "\n".join("\n  ".join([match.path, *match.lines()]) for match in matches)
        return found or "No file matches the query."

    @server.tool(description=_WHERE, annotations=hints, structured_output=False)
    async def where(query: str, top: int = 5) -> str:
        if not 1 <= top <= _MAX_FILES:
            raise ToolError(f"top is out of range; give a number from 1 to {_MAX_FILES}")
        try:
            return await asyncio.to_thread(search, query, top)
        except ScrimpError as error:
            raise ToolError(str(error)) from error
