"""`scrimp hook`: one hook event, by hand. Installed hooks run the same client without the command line."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.core.hooks import HOSTS
from scrimp.core.settings import load_settings
from scrimp.runtime.background import ensure_proxy


@click.command("hook")
@click.argument("host", type=click.Choice(HOSTS), required=False)
@click.option("--start", is_flag=True, hidden=True)
@home_option
def command(host: str | None, start: bool, home: Path) -> None:
    """Read one of HOST's hook events on standard input, and print the reply, if there is one."""
    if start:
        ensure_proxy(home, load_settings(home).port)
    elif host:
        from scrimp.shim.client import relay  # it does not import on Windows

        sys.stdout.buffer.write(relay(host, str(home), sys.stdin.buffer.read(), waits=True))
    else:
        raise click.UsageError(f"name a host: {', '.join(HOSTS)}")
