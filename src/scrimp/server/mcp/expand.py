"""The tool `expand`."""

from __future__ import annotations

from collections.abc import Callable

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scrimp.core.errors import ScrimpError
from scrimp.core.references import Reference

# Agents pay for these words on every request.
_EXPAND = (
    "Get back the exact text of a tool result that scrimp shortened. "
    "`ref` is REF, or REF:A-B for lines A to B. `grep` keeps only the matching lines."
)
_ESCAPED = "\n[scrimp: lone surrogates are written as \\uXXXX here; `scrimp expand` prints the exact bytes]"


def add_expand_tool(server: MCPServer, original_of: Callable[[str], str]) -> None:
    @server.tool(
        description=_EXPAND,
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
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
