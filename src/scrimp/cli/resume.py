"""`scrimp resume`."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.core.home import prepare_home
from scrimp.runtime import state


@click.command("resume")
@home_option
def command(home: Path) -> None:
    """End a pause. What was sent whole meanwhile stays whole."""
    if state.pause_file(home).exists():
        state.pause_file(prepare_home(home)).unlink(missing_ok=True)
        click.echo("Resumed.")
    else:
        click.echo("scrimp was not paused.")
