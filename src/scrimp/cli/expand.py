"""`scrimp expand`: the exact original. It only reads files, so it works in any sandbox."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.core.references import Reference
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import to_bytes
from scrimp.store.vault import Vault


@click.command("expand")
@click.argument("reference", metavar="REF[:A-B]")
@click.option(
    "--grep", "pattern", metavar="PATTERN", help="Only the lines that match, each after its number."
)
@home_option
def command(reference: str, pattern: str | None, home: Path) -> None:
    """Print the exact original of a shortened result, or its lines A to B."""
    wanted = Reference.parse(reference)
    original = Vault(home).get(LOCAL_USER, wanted.ref)
    text = wanted.cut(original) if pattern is None else wanted.grep(original, pattern)
    if pattern is not None and not text:
        click.echo(f"scrimp: {wanted.ref} exists, but no line matches", err=True)
    sys.stdout.buffer.write(to_bytes(text))
    sys.stdout.buffer.flush()
