"""`scrimp resume`."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.core.home import prepare_home
from scrimp.daemon import files


@click.command("resume")
@home_option
def command(home: Path) -> None:
    """End a pause. What was sent whole meanwhile stays whole."""
    if files.pause_file(home).exists():
        files.pause_file(prepare_home(home)).unlink(missing_ok=True)
        click.echo("Resumed.")
    else:
        click.echo("scrimp was not paused.")
