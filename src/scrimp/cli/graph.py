"""`scrimp graph`: index a repository."""

from __future__ import annotations

import os
import sys
import time
from dataclasses import asdict
from pathlib import Path

import click

from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json, print_rows, printable
from scrimp.graph import CodeGraph, Usage, open_graph

_MAX_WORKERS = 4  # more would only wait for the one writer
_QUIET_SECONDS = 1.0


@click.command("graph")
@click.argument("repository", metavar="[REPO]", default=".", type=click.Path(path_type=Path))
@click.option("--name", metavar="NAME", help="Show where NAME is defined, referenced and imported.")
@click.option("--save", metavar="FILE", type=click.Path(path_type=Path), help="Also copy the index to FILE.")
@click.option("--rebuild", is_flag=True, help="Read every file again.")
@json_option
@colour_option
@home_option
def command(
    repository: Path, name: str | None, save: Path | None, rebuild: bool, as_json: bool, home: Path
) -> None:
    """Index a repository, or refresh its index.

    The index lies under scrimp's home, and can be deleted at any time.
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
    """A terminal gets one line that updates, a log gets a line every few seconds, a quick job neither."""
    terminal = sys.stderr.isatty()
    due = time.monotonic() + _QUIET_SECONDS

    def show(done: int, total: int) -> None:
        nonlocal due
        if terminal and done == total:
            click.echo("\r\x1b[K", err=True, nl=False, color=True)
        elif time.monotonic() >= due:
            due = time.monotonic() + (0.1 if terminal else 5)
            click.echo(f"indexing: {done:,} of {total:,} files" + "\r" * terminal, err=True, nl=not terminal)

    return graph.refresh(show, workers=min(os.cpu_count() or 1, _MAX_WORKERS))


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


def _print_usage(usage: Usage, as_json: bool) -> None:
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
