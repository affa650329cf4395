"""The tool `load_tools`. The proxy puts the tools that it asks for in the place of its result."""

from __future__ import annotations

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

# Agents pay for these words on every request.
_LOAD_TOOLS = "Load tools that a note lists as not loaded. `query` is their names, or what you need."
_UNANSWERED = (
    "This call loaded nothing. Tools that you can see are ready; ask for any other by its exact name."
)


def add_load_tool(server: MCPServer) -> None:
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    @server.tool(description=_LOAD_TOOLS, annotations=hints, structured_output=False)
    def load_tools(query: str) -> str:
        return _UNANSWERED
