"""`scrimp stop`."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.daemon import control, files


@click.command("stop")
@home_option
def command(home: Path) -> None:
    """Stop this home's proxy, once its open replies have finished."""
    if not (proxy := control.running_proxy(home)):
        click.echo("No proxy is running.")
        return
    control.stop(proxy)
    click.echo(f"Stopped the proxy on port {proxy.port}.")
    click.echo(
        "A hook, or an agent still under `scrimp run`, starts it again; `scrimp pause` holds for both."
    )
    click.echo(files.how_to_resume(home))
