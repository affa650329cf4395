"""`scrimp guard`: judge shell commands without running them."""

import json
import sys
from pathlib import Path

import click
import msgspec

from scrimp.cli.options import home_option, json_option
from scrimp.cli.output import printable, state
from scrimp.core.encoding import decode_file
from scrimp.core.settings import load_settings
from scrimp.guard import Guard, Level, Verdict, Workspace
from scrimp.guard.paths import workspace_at
from scrimp.guard.verdict import unreadable

_TONES = {Level.ALLOW: "good", Level.WARN: "warn", Level.BLOCK: "bad"}
_EXIT_STATUS = {Level.ALLOW: 0, Level.WARN: 3, Level.BLOCK: 4}


class _Line(msgspec.Struct):
    command: str


@click.command("guard")
@click.argument("words", metavar="COMMAND", nargs=-1, required=True)
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    metavar="DIR",
    help="Check it as if it ran in this folder.",
)
@json_option
@home_option
def guard_command(words: tuple[str, ...], cwd: Path, as_json: bool, home: Path) -> None:
    """Check whether a shell command is destructive. It is never run.

    Quote COMMAND as one argument. The exit status is 0 for allow, 3 for warn and 4 for block.

    With - as COMMAND, read {"command": "..."} lines from standard input, answer each with one line, and
    exit with 0.

    This is a seat belt, not a sandbox: it catches mistakes, not someone who means to get past it.
    """
    # Unquoted words are refused, not joined: the shell has expanded them, and runs whatever follows a `;`.
    text, *more = words
    if more:
        raise click.UsageError("give the command as one argument, in single quotes")
    guard = Guard(load_settings(home, project=cwd).guard)
    place = workspace_at(cwd)
    if text == "-":
        for number, line in enumerate(sys.stdin.buffer, start=1):
            _show(_check_line(guard, line, number, place), as_json)
        return
    verdict = guard.check(text, place)
    _show(verdict, as_json)
    click.get_current_context().exit(_EXIT_STATUS[verdict.level])


def _check_line(guard: Guard, line: bytes, number: int, place: Workspace) -> Verdict:
    try:
        request = msgspec.json.decode(decode_file(line), type=_Line)
    except (msgspec.DecodeError, RecursionError) as error:
        return unreadable("input", f'line {number} was not checked ({error}); send {{"command": "..."}}')
    return guard.check(request.command, place)


def _show(verdict: Verdict, as_json: bool) -> None:
    if as_json:
        fields = {"reason": verdict.reason, "score": verdict.score, "rule": verdict.rule or None}
        click.echo(json.dumps({"verdict": verdict.level, **fields}))
    else:
        rule = f"  [{verdict.rule}]" if verdict.rule else ""
        click.echo(f"{state(verdict.level, _TONES[verdict.level])}  {printable(verdict.reason)}{rule}")
