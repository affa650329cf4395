"""`scrimp compile`: what the compiler would keep and cut."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import click
import msgspec

from scrimp.build import build_engine
from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import dollars, print_json, print_rows, printable
from scrimp.core.encoding import decode_file
from scrimp.core.errors import ScrimpError
from scrimp.core.features import Feature
from scrimp.core.settings import load_settings
from scrimp.core.text import to_bytes
from scrimp.engine.context import RequestContext
from scrimp.engine.planner import Reason
from scrimp.engine.preview import request_for
from scrimp.features.context import best_of, confident_files, task_of
from scrimp.reports.preview import Compiled, Item, Verdict, compile_request
from scrimp.reports.units import counted
from scrimp.store import read_store

_LARGEST_REQUEST = 32 * 1024 * 1024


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
    help="Offer a note of its likely files.",
)
@json_option
@colour_option
@home_option
def command(
    words: tuple[str, ...], budget: int | None, repository: Path | None, as_json: bool, home: Path
) -> None:
    """Show what the compiler would keep of a prompt, what it would cut, and why.

    Give a task in words, or the body of a request to any of the four APIs. A file's name or `-` reads
    either from there. Nothing is sent, and later traffic is not affected.
    """
    body, settings = _body_of(" ".join(words)), load_settings(home, project=Path.cwd())
    with closing(build_engine(home, settings, read_store(home, settings.store))) as engine:
        with engine.store.database.read():  # a slot would swallow the error of a mistyped store
            pass
        find_files = partial(_likely_files, repository, home)
        if repository:
            _index(repository, home)
        compiled = compile_request(engine.parts, body, budget or settings.budget, find_files)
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
        return _text(sys.stdin.buffer.read(_LARGEST_REQUEST + 1), "standard input")
    try:
        with Path(name).open("rb") as file:
            return _text(file.read(_LARGEST_REQUEST + 1), printable(name))
    except OSError as error:
        raise ScrimpError(f"cannot read {printable(name)} ({error.strerror}); check the path") from error


def _text(data: bytes, source: str) -> str:
    if len(data) > _LARGEST_REQUEST:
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
        "as given": compiled.tokens_before,
        "protected": compiled.protected_tokens,
        "budget": compiled.budget,
        "compiled": compiled.tokens_after,
    }
    rows = [(name, f"{tokens:,}") for name, tokens in totals.items() if tokens is not None]
    rows.append(("expected saving", dollars(compiled.expected_usd)))
    print_rows(rows, f"Estimated tokens, for {compiled.model or 'an unnamed model'}")
    if not compiled.fits:
        click.echo(
            f"\nThe protected set does not fit, so nothing is cut. "
            f"The smallest budget that fits is {compiled.protected_tokens:,}."
        )
        return
    for verdict in (Verdict.CUT, Verdict.LEFT_OUT, Verdict.ADDED):
        _print_changes(verdict, [item for item in compiled.items if item.verdict is verdict])
    _print_kept([item for item in compiled.items if item.verdict is Verdict.KEPT])
    if has_graph and not any(item.feature is Feature.CONTEXT for item in compiled.items):
        click.echo("\nNo note of likely files: it needs a new user turn, and a file that stands out.")
        click.echo("`scrimp where` shows the ranking.")
    if any(item.ref for item in compiled.items):
        click.echo("\n`scrimp expand REF` prints an original, and `scrimp show REF` the decision.")


def _print_changes(verdict: Verdict, items: Sequence[Item]) -> None:
    if items:
        click.echo(f"\n{verdict.capitalize()}")
    for item in items:
        click.echo(f"  {item.name}  {item.tokens_before:,} -> {item.tokens_after:,}")
        facts = [item.choice] * (verdict is not Verdict.LEFT_OUT) + [f"saves {dollars(item.expected_usd)}"]
        facts += [f"beaten by {item.beaten_by}"] * bool(item.beaten_by)
        click.echo(f"    {item.ref}  {'; '.join(facts)}")


def _print_kept(items: Sequence[Item]) -> None:
    """Short results are most of a conversation, and none of its cost."""
    short = [item for item in items if item.reason is Reason.SHORT]
    rows = [
        (f"{item.name} ({item.reason.replace('_', ' ')})", f"{item.tokens_after:,}")
        for item in items
        if item.reason is not Reason.SHORT
    ]
    if short:
        rows.append((counted(len(short), "short result"), f"{sum(item.tokens_after for item in short):,}"))
    if rows:
        print_rows(rows, "\nKept")
