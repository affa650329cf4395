"""`scrimp expand`, `scrimp recall` and `scrimp mcp`: the ways in which a model gets an original back."""

import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from scrimp import __version__
from scrimp.cli.options import gateway_option, home_option, store_option, user_option
from scrimp.core.references import Reference, UnknownReferenceError
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import to_bytes
from scrimp.store import read_store
from scrimp.store.vault import Vault


@click.command("expand")
@click.argument("reference", metavar="REF[:A-B]")
@click.option(
    "--grep", "pattern", metavar="PATTERN", help="Print only the lines that match, with their numbers."
)
@store_option
@user_option
@gateway_option
@home_option
def expand_command(reference: str, pattern: str | None, home: Path, **source: str | None) -> None:
    """Print the exact original of a shortened tool result, or its lines A to B.

    REF is the reference that the shortened result names, such as r531718597999377.
    """
    wanted = Reference.parse(reference)
    original = _find_original(home, wanted.ref, **source)
    text = wanted.cut(original) if pattern is None else wanted.grep(original, pattern)
    if pattern is not None and not text:
        click.echo(f"scrimp: {wanted.ref} exists, but no line matches", err=True)
    sys.stdout.buffer.write(to_bytes(text))
    sys.stdout.buffer.flush()


@click.command("recall")
@click.argument("words", nargs=-1)
@click.option("--entry", metavar="N[:A-B]", default="", help="Print this entry exactly, or its lines A to B.")
@click.option(
    "--agent", type=click.Choice(["claude", "codex"]), help="The agent that asks, if one runs inside another."
)
@home_option
def recall_command(words: tuple[str, ...], entry: str, agent: str | None, home: Path) -> None:
    """Search what a compaction has removed from the conversation whose shell runs this command.

    Without WORDS, list the user's messages. It reads the agent's own transcript, and stores nothing.
    """
    from scrimp.transcripts.recall import own_transcript, recall

    text = recall(own_transcript(os.environ, agent=agent or ""), " ".join(words), entry)
    click.echo(to_bytes(text), nl=not text.endswith("\n"))


@click.command("mcp")
@click.option("--recall", is_flag=True, help="Add the tool `recall`, for Claude Code and Codex.")
@click.option("--judge", is_flag=True, help="Add the tools `judge` and `judge_info`.")
@click.option("--where", is_flag=True, help="Add the tool `where`, for the current folder.")
@click.option(
    "--load-tools", is_flag=True, help="Add the tool `load_tools`, with which OpenCode gets deferred tools."
)
@home_option
def mcp_command(recall: bool, judge: bool, where: bool, load_tools: bool, home: Path) -> None:
    """Serve the read-only tool `expand` over MCP, on standard input and output.

    The other tools are off unless asked for, since an agent pays for every tool definition.
    """
    from mcp.server.mcpserver import MCPServer  # `expand` must start without these

    from scrimp.core.settings import load_settings
    from scrimp.server.mcp import (
        add_expand_tool,
        add_judge_tools,
        add_load_tool,
        add_recall_tool,
        add_where_tool,
    )

    server = MCPServer("scrimp", version=__version__, log_level="WARNING")
    add_expand_tool(server, partial(_find_original, home))
    if recall:
        add_recall_tool(server)
    if load_tools:
        add_load_tool(server)
    if judge:
        add_judge_tools(server, home, load_settings(home))
    if where:
        add_where_tool(server, home, Path.cwd())
    server.run()


def _find_original(
    home: Path, ref: str, store: str | None = None, gateway: str | None = None, user: str | None = None
) -> str:
    """Look in the home's plain files, which is quick and works in any sandbox, then in remote ones."""
    user = user or LOCAL_USER
    try:
        return Vault(home).get(user, ref)
    except UnknownReferenceError:
        from scrimp.core.settings import load_settings

        settings = load_settings(home, {"store": store, "gateway.url": gateway})
        if settings.gateway.url and not store and user == LOCAL_USER:
            from scrimp.gateway.client import GatewayClient

            return GatewayClient(settings.gateway, settings.trusted_network).original(ref)
        if not settings.store:
            raise
    with closing(read_store(home, settings.store)) as opened:
        opened.database.migrate()  # a mistyped store is named as that
        return opened.vault.get(user, ref)
