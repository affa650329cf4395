"""`scrimp where`: find the files that a task is about."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path

import click

from scrimp.cli.graph import refresh_with_progress
from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json, printable
from scrimp.core.encoding import decode_file
from scrimp.core.errors import ScrimpError
from scrimp.graph import Match, open_graph, open_saved_graph
from scrimp.graph.search.query import MAX_CHARACTERS, check_length

_MAX_BYTES = 4 * (MAX_CHARACTERS + 2)  # so many are too long a query in any encoding


@click.command("where")
@click.argument("words", metavar="QUERY...", nargs=-1, required=True)
@click.option("--path", metavar="REPO", type=click.Path(path_type=Path), help="The repository.  [default: .]")
@click.option(
    "--graph", "saved", metavar="FILE", type=click.Path(path_type=Path), help="Use a saved index as it is."
)
@click.option(
    "--top", metavar="N", type=click.IntRange(1, 10_000), default=10, help="Files to show.  [default: 10]"
)
@json_option
@colour_option
@home_option
def command(
    words: tuple[str, ...], path: Path | None, saved: Path | None, top: int, as_json: bool, home: Path
) -> None:
    """Find the files that a task is about.

    QUERY is a few words or a whole issue; `-` reads it from standard input.
    The repository is indexed first, as far as it has changed.
    """
    if path and saved:
        raise ScrimpError("--path and --graph each name what to search; give one of them")
    query = decode_file(sys.stdin.buffer.read(_MAX_BYTES)) if words == ("-",) else " ".join(words)
    check_length(query)  # before any index is made
    if not query.strip():
        raise ScrimpError("the query is empty; give a few words, or `-` and an issue on standard input")
    with open_saved_graph(saved) if saved else open_graph(path or Path(), home) as graph:
        refresh_with_progress(graph)
        matches = graph.rank(query, top).matches
    if as_json:
        print_json([asdict(match) for match in matches])
    elif matches:
        click.echo("\n".join(map(_describe, matches)))
    else:
        click.echo("No file matches the query.")


def _describe(match: Match) -> str:
    lines = [f"{match.score:5.2f}  {match.path}", *(f"       {line}" for line in match.lines())]
    return "\n".join(map(printable, lines))
