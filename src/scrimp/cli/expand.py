"""`scrimp expand`: the exact original. For a local store it only reads files, so any sandbox will do."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from scrimp.cli.options import gateway_option, home_option, store_option, user_option
from scrimp.cli.originals import find_original
from scrimp.core.references import Reference
from scrimp.core.text import to_bytes


@click.command("expand")
@click.argument("reference", metavar="REF[:A-B]")
@click.option(
    "--grep", "pattern", metavar="PATTERN", help="Only the lines that match, each after its number."
)
@store_option
@user_option
@gateway_option
@home_option
def command(reference: str, pattern: str | None, home: Path, **source: str | None) -> None:
    """Print the exact original of a shortened result, or its lines A to B."""
    wanted = Reference.parse(reference)
    original = find_original(home, wanted.ref, **source)
    text = wanted.cut(original) if pattern is None else wanted.grep(original, pattern)
    if pattern is not None and not text:
        click.echo(f"scrimp: {wanted.ref} exists, but no line matches", err=True)
    sys.stdout.buffer.write(to_bytes(text))
    sys.stdout.buffer.flush()
