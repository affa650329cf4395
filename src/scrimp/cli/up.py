"""`scrimp up`: the proxy, in the foreground."""

from __future__ import annotations

import asyncio
import logging
from pathlib import Path
from typing import Any

import click

from scrimp.cli.options import home_option
from scrimp.cli.proxy_options import proxy_options, settings_flags
from scrimp.core.features import parse_features
from scrimp.core.home import prepare_home
from scrimp.core.settings import load_settings
from scrimp.server.listen import bind


@click.command("up")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help="On loopback; 0 takes any.  [default: 8787]"
)
@proxy_options
@click.option("--store", metavar="URL", help="A database URL.  [default: a SQLite file in the home]")
@click.option("--idle-exit", type=float, hidden=True)
@home_option
def command(home: Path, port: int | None, store: str | None, idle_exit: float | None, **flags: Any) -> None:
    """Start the proxy in the foreground. It only observes until you --apply a feature."""
    settings = load_settings(home, {"port": port, "store": store, **settings_flags(**flags)}, Path.cwd())
    applied = ", ".join(sorted(parse_features(settings.apply or ())))
    prepare_home(home)
    listener = bind(settings.port)
    logging.basicConfig(format="scrimp: %(message)s", level=logging.WARNING)
    from scrimp.server.proxy.serve import serve  # after the port is ours, so that early clients queue

    doing = f"applying {applied}; recovery: {settings.recovery or 'none'}" if applied else "observing only"
    click.echo(f"scrimp: on http://127.0.0.1:{listener.getsockname()[1]}, {doing}", err=True)
    asyncio.run(serve(home, settings, listener, idle_exit))
