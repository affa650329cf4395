"""What a command that reads many transcripts says on standard error."""

from __future__ import annotations

import sys
import time

import click

from scrimp.cli.output import printable

_MAX_NAMED = 10


class Progress:
    """A terminal gets one line that updates, a log gets a line every few seconds, a quick job neither."""

    def __init__(self) -> None:
        self._is_terminal, self._due = sys.stderr.isatty(), time.monotonic() + 0.5

    def __call__(self, doing: str, done: int, total: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + (0.1 if self._is_terminal else 5)
            self.clear()
            click.echo(f"{doing}: {done:,} of {total:,}", err=True, nl=not self._is_terminal)

    def clear(self) -> None:
        if self._is_terminal:
            click.echo("\r\x1b[K", err=True, nl=False, color=True)


def name_unread(unread: dict[str, str]) -> None:
    for path, problem in list(unread.items())[:_MAX_NAMED]:
        click.echo(printable(f"scrimp: {path}: {problem}"), err=True)
    if len(unread) > _MAX_NAMED:
        click.echo(f"scrimp: and {len(unread) - _MAX_NAMED:,} more files; --json names them all", err=True)
