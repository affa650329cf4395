"""`scrimp mcp`: scrimp's tools for any agent that speaks MCP."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click
from mcp.server.mcpserver import MCPServer

from scrimp import __version__
from scrimp.cli.options import home_option
from scrimp.cli.originals import find_original
from scrimp.core.settings import load_settings
from scrimp.server.mcp.expand import add_expand_tool
from scrimp.server.mcp.load_tools import add_load_tool


@click.command("mcp")
@click.option("--judge", is_flag=True, help="Add the tools `judge` and `judge_info`.")
@click.option("--where", is_flag=True, help="Add the tool `where`, for the current folder.")
@click.option(
    "--load-tools", is_flag=True, help="Add the tool `load_tools`, which the tool gate needs in OpenCode."
)
@home_option
def command(judge: bool, where: bool, load_tools: bool, home: Path) -> None:
    """Serve the read-only tool `expand` over MCP, on standard input and output.

    The other tools are off unless asked for, since an agent pays for every schema.
    """
    server = MCPServer("scrimp", version=__version__, log_level="WARNING")
    add_expand_tool(server, partial(find_original, home))
    if load_tools:
        add_load_tool(server)
    if judge:
        from scrimp.server.mcp.judge import add_judge_tools

        add_judge_tools(server, home, load_settings(home))
    if where:
        from scrimp.server.mcp.where import add_where_tool

        add_where_tool(server, home, Path.cwd())
    server.run()
