"""The `scrimp` command: its table of subcommands and its one way to fail."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from scrimp import __version__
from scrimp.core.errors import ScrimpError

# The summaries stand here so that `--help` imports no command.
COMMANDS = {
    "Use": {
        "run": "Run an agent through scrimp.",
        "demo": "See the saving on a sample conversation, offline.",
        "setup": "Install hooks, to save without a proxy.",
        "uninstall": "Remove the hooks, and keep the data.",
        "doctor": "Try each part, and name the fix for what fails.",
        "agents": "List the agents that scrimp can run, and what each gets.",
    },
    "Proxy": {
        "up": "Start the proxy in the foreground.",
        "stop": "Stop the proxy.",
        "status": "Show the proxy, the hooks and any fault.",
        "pause": "Make no new edit until resumed.",
        "resume": "End a pause.",
        "inject": "Print the settings that point a client at the proxy.",
    },
    "See": {
        "report": "Show where the money went, and what scrimp saved. Also `savings`.",
        "live": "Watch this conversation's spend, saving and cache.",
        "show": "Show a request or decision, and what was cut. Also `explain`.",
        "audit": "Show where the money went in your agents' own transcripts.",
        "pricing": "Show or update the prices of models.",
    },
    "Context": {
        "expand": "Print the exact original of a shortened result.",
        "graph": "Index a repository.",
        "where": "Find the files that a task is about.",
        "compile": "Show what would be kept and cut from a prompt, and why.",
    },
    "Decide": {
        "judge": "Ask the local judge, or serve its API.",
        "guard": "Judge whether a shell command is destructive.",
        "route": "Show which model would answer a prompt, and why.",
        "models": "Show or choose each slot's backend, and the router's models.",
    },
    "Learn": {
        "learn": "Turn traffic into labels, and show the regret.",
        "label": "Grade a decision, or review the most doubtful ones.",
        "export": "Print every decision with its label, as JSON lines.",
        "split": "Write the examples as a training and a test file.",
        "retrain": "Say whether training is worth it, or train.",
    },
    "Keep": {
        "config": "List or change the settings.",
        "purge": "Delete old records and originals.",
        "team": "Give out and revoke a gateway's tokens.",
        "mcp": "Serve scrimp's tools over MCP, on standard input and output.",
        "hook": "Answer one hook event of an agent.",
    },
}
ALIASES = {"savings": "report", "explain": "show"}


@contextmanager
def _errors_in_one_line(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        cause = " ".join(error.format_message().split()).removesuffix(".")
        see = " See" if cause.endswith(("?", "?)")) else "; see"
        help_command = f"{(error.ctx or ctx).command_path} --help"
        click.echo(f"scrimp: {cause[:1].lower()}{cause[1:]}{see} `{help_command}`", err=True)
        ctx.exit(error.exit_code)
    except ScrimpError as error:
        click.echo(f"scrimp: {error}", err=True)
        ctx.exit(1)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = ALIASES.get(cmd_name, cmd_name)
        if name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"scrimp.cli.{name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # click suggests only among commands that are imported
            from difflib import get_close_matches  # `--help` must start quickly

            nearest = get_close_matches(error.command_name, [*self.list_commands(ctx), *ALIASES], n=1)
            raise click.NoSuchCommand(error.command_name, possibilities=nearest, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, summary in summaries.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_in_one_line(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _errors_in_one_line(ctx):
            return super().invoke(ctx)


@click.group("scrimp", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="scrimp")
def main() -> None:
    """Lower a coding agent's bill, and lose nothing."""
