"""`scrimp compile`: what would be kept and cut from a prompt."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import click
import msgspec

from scrimp.build import build_engine
from scrimp.cli.options import home_option, json_option
from scrimp.cli.output import print_json, print_rows, printable
from scrimp.core.encoding import decode_file
from scrimp.core.errors import ScrimpError
from scrimp.core.features import Feature
from scrimp.core.settings import load_settings
from scrimp.core.text import to_bytes
from scrimp.engine.context import RequestContext
from scrimp.engine.planner import Reason
from scrimp.features.context import best_of, confident_files, task_of
from scrimp.reports.preview import Compiled, Fate, Item, compile_request, request_for
from scrimp.reports.text import counted, dollars
from scrimp.store import read_store

_MAX_REQUEST_BYTES = 32 * 1024 * 1024
_WHY_KEPT = {
    Reason.WANTED_WHOLE: "asked for again",
    Reason.DOES_NOT_PAY: "a cut would not save money",
    Reason.NOT_SMALLER: "no shorter form",
    Reason.RECOVERY_OUTPUT: "the model asked for this original",
    Reason.INSTRUCTIONS: "holds instructions",
    Reason.EXCLUDED: "excluded in the settings",
    Reason.SECRET: "holds a secret",
    Reason.UNKNOWN_CALL: "its tool call is missing",
    Reason.BINDS_THINKING: "an edit would cost the model's reasoning",
    Reason.USER_CHOSE: "set by the user",
    Reason.UNSURE: "not confident enough to change it",
}


@click.command("compile")
@click.argument("words", metavar="TASK|REQUEST.json", nargs=-1, required=True)
@click.option(
    "--budget", metavar="N", type=click.IntRange(min=1), help="The most tokens that the prompt may have."
)
@click.option(
    "--graph",
    "repository",
    metavar="REPO",
    type=click.Path(path_type=Path),
    help="Index REPO, and consider adding a note of the files that the task is about.",
)
@json_option
@home_option
def compile_command(
    words: tuple[str, ...], budget: int | None, repository: Path | None, as_json: bool, home: Path
) -> None:
    """Show what scrimp would keep of a prompt, what it would cut, and why.

    Give a task in words, or a file with a task or with the JSON body of a request to Anthropic, OpenAI
    or Gemini. `-` reads standard input. Nothing is sent, and later traffic is not affected.
    """
    body, settings = _body_of(" ".join(words)), load_settings(home, project=Path.cwd())
    with closing(build_engine(home, settings, read_store(home, settings.store))) as engine:
        with engine.store.database.read():  # a feature would swallow the error of a mistyped store
            pass
        find_files = partial(_likely_files, repository, home)
        if repository:
            _index(repository, home)
        compiled = compile_request(engine.deps, body, budget or settings.budget, find_files)
    if as_json:
        print_json(msgspec.to_builtins(compiled))
    else:
        _print(compiled, repository is not None)


def _body_of(given: str) -> bytes:
    is_file = os.path.isfile(given)  # noqa: PTH113 - any length
    is_json = given.lower().endswith(".json") and (is_file or " " not in given)
    if given == "-" or is_file or is_json:
        given = _read(given)
        if is_json or given.lstrip().startswith("{"):
            return to_bytes(given)
    if not given.strip():
        raise ScrimpError("the task is empty; give a few words, or a request saved as a .json file")
    return request_for(given)


def _read(name: str) -> str:
    if name == "-":
        return _text(sys.stdin.buffer.read(_MAX_REQUEST_BYTES + 1), "standard input")
    try:
        with Path(name).open("rb") as file:
            return _text(file.read(_MAX_REQUEST_BYTES + 1), printable(name))
    except OSError as error:
        raise ScrimpError(f"cannot read {printable(name)} ({error.strerror}); check the path") from error


def _text(data: bytes, source: str) -> str:
    if len(data) > _MAX_REQUEST_BYTES:
        raise ScrimpError(f"{source} is over 32 MB, which no provider takes; give a smaller request")
    return decode_file(data)


def _index(repository: Path, home: Path) -> None:
    from scrimp.cli.graph import refresh_with_progress  # numpy and the parsers
    from scrimp.graph import open_graph

    with open_graph(repository, home) as graph:
        refresh_with_progress(graph)


def _likely_files(repository: Path | None, home: Path, context: RequestContext) -> Sequence[str]:
    if repository is None:
        return ()
    return best_of(confident_files(repository, home, task_of(context)), context)


def _print(compiled: Compiled, has_graph: bool) -> None:
    totals = {
        "before": compiled.tokens_before,
        "cannot be cut": compiled.protected_tokens,
        "budget": compiled.budget,
        "after": compiled.tokens_after,
    }
    rows = [(name, f"{tokens:,}") for name, tokens in totals.items() if tokens is not None]
    rows.append(("expected saving", dollars(compiled.expected_usd)))
    print_rows(rows, f"Estimated tokens, for {compiled.model or 'an unnamed model'}")
    if not compiled.fits:
        click.echo(
            "\nEven with every possible cut it does not fit, so nothing is cut. "
            f"The smallest budget that fits is {compiled.protected_tokens:,}."
        )
        return
    for verdict in (Fate.CUT, Fate.LEFT_OUT, Fate.ADDED):
        _print_changes(verdict, [item for item in compiled.items if item.verdict is verdict])
    _print_kept([item for item in compiled.items if item.verdict is Fate.KEPT])
    if has_graph and not any(item.feature is Feature.CONTEXT for item in compiled.items):
        click.echo("\nNo note of likely files: it needs a new user turn, and a file that stands out.")
        click.echo("`scrimp where` shows the ranking.")
    if any(item.ref for item in compiled.items):
        click.echo("\n`scrimp expand REF` prints an original, and `scrimp show REF` the decision.")


def _print_changes(verdict: Fate, items: Sequence[Item]) -> None:
    if items:
        click.echo(f"\n{verdict.capitalize()}")
    for item in items:
        click.echo(f"  {item.name}  {item.tokens_before:,} -> {item.tokens_after:,}")
        choice = "" if verdict is Fate.LEFT_OUT else f"{_action(item)}; "
        click.echo(f"    {item.ref}  {choice}{_why(item)}")


def _action(item: Item) -> str:
    if item.feature is not Feature.CODEC:
        return item.choice
    codecs, _, share = item.choice.rpartition(" ")  # as in `passes 100%`; otherwise `lossless`
    return f"hid {share} of it (codec: {codecs})" if codecs else "shortened it without loss"


def _why(item: Item) -> str:
    usd = item.expected_usd
    money = "saves tokens" if usd is None else f"{'costs' if usd < 0 else 'saves'} about {dollars(abs(usd))}"
    if item.reason is Reason.FITS_BUDGET:
        return f"{money}; the budget needs the room, and keeps {item.beaten_by} instead"
    if item.verdict is Fate.CUT:
        return f"{money}, since keeping it costs more than fetching it back if needed"
    return "expected to save a search" if usd is None else money


def _print_kept(items: Sequence[Item]) -> None:
    """List what stays whole. Short results share one row, as they are many and cost little."""
    short = [item for item in items if item.reason is Reason.SHORT]
    rows = [
        (
            f"{item.name} ({_WHY_KEPT.get(item.reason, item.reason.replace('_', ' '))})",
            f"{item.tokens_after:,}",
        )
        for item in items
        if item.reason is not Reason.SHORT
    ]
    if short:
        rows.append((counted(len(short), "short result"), f"{sum(item.tokens_after for item in short):,}"))
    if rows:
        print_rows(rows, "\nKept")
