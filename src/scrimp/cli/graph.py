"""`scrimp graph` and `scrimp where`: index a repository, and search it."""

import os
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from scrimp.cli.options import home_option, json_option
from scrimp.cli.output import Progress, print_json, print_rows, printable
from scrimp.core.encoding import decode_file
from scrimp.core.errors import ScrimpError
from scrimp.graph import CodeGraph, Match, NameUsage, open_graph, open_saved_graph
from scrimp.graph.query import MAX_CHARACTERS, check_length

_MAX_WORKERS = 4  # more would only wait for the one writer
_MAX_BYTES = 4 * (MAX_CHARACTERS + 2)  # so many are too long a query in any encoding


@click.command("graph")
@click.argument("repository", metavar="[REPO]", default=".", type=click.Path(path_type=Path))
@click.option("--name", metavar="NAME", help="Show where NAME is defined, referenced and imported.")
@click.option("--save", metavar="FILE", type=click.Path(path_type=Path), help="Also copy the index to FILE.")
@click.option("--rebuild", is_flag=True, help="Read every file again.")
@json_option
@home_option
def graph_command(
    repository: Path, name: str | None, save: Path | None, rebuild: bool, as_json: bool, home: Path
) -> None:
    """Index a repository, or refresh its index.

    The index is kept in scrimp's home, and can be deleted at any time.
    """
    with open_graph(repository, home, rebuild) as graph:
        changed = refresh_with_progress(graph)
        if save:
            graph.save(save)
        if name is None:
            _print_summary(graph, changed, as_json)
        else:
            _print_usage(graph.usage(name), as_json)


def refresh_with_progress(graph: CodeGraph) -> int:
    """Bring the index up to date, and return how many files had changed."""
    progress = Progress()
    try:
        return graph.refresh(
            partial(progress, "indexing files"), workers=min(os.cpu_count() or 1, _MAX_WORKERS)
        )
    finally:
        progress.clear()


def _print_summary(graph: CodeGraph, changed: int, as_json: bool) -> None:
    summary = graph.summary()
    if as_json:
        print_json({**asdict(summary), "changed": changed, "index": str(graph.file)})
        return
    counts = {
        "files": summary.files,
        "symbols": summary.symbols,
        "references": summary.references,
        "imports": summary.imports,
        **{f"skipped as {reason}": count for reason, count in summary.skipped.items()},
        "changed since the last run": changed,
    }
    print_rows(
        ((label, f"{count:,}") for label, count in counts.items()), f"Index {printable(str(graph.file))}"
    )


def _print_usage(usage: NameUsage, as_json: bool) -> None:
    if as_json:
        print_json(
            {**asdict(usage), "defined": [{"path": path, **asdict(each)} for path, each in usage.defined]}
        )
        return
    sections = {
        "Defined in": [f"{path}:{each.first_line}  {each.kind} {each.name}" for path, each in usage.defined],
        "Referenced by": usage.referenced_by,
        "Imported by": usage.imported_by,
    }
    for title, lines in sections.items():
        print_rows(((line, "") for line in lines or ["no file"]), title)


@click.command("where")
@click.argument("words", metavar="QUERY...", nargs=-1, required=True)
@click.option("--path", metavar="REPO", type=click.Path(path_type=Path), help="The repository.  [default: .]")
@click.option(
    "--graph",
    "saved",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Search an index from `graph --save`.",
)
@click.option(
    "--top", metavar="N", type=click.IntRange(1, 10_000), default=10, help="Files to show.  [default: 10]"
)
@json_option
@home_option
def where_command(
    words: tuple[str, ...], path: Path | None, saved: Path | None, top: int, as_json: bool, home: Path
) -> None:
    """Find the files that a task is about.

    QUERY is a few words or a whole issue; `-` reads it from standard input.
    The repository's index is brought up to date first.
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
