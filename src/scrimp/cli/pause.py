"""`scrimp pause`."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.core.home import prepare_home, write_private
from scrimp.daemon import files


@click.command("pause")
@home_option
def command(home: Path) -> None:
    """Make no new edit, in the proxy or in a hook, until `scrimp resume`."""
    write_private(files.pause_file(prepare_home(home)), b"")
    click.echo("Paused: nothing new is edited. Earlier edits are still sent, so that caches hold.")
