"""`scrimp up`: the proxy, in the foreground."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from scrimp.cli.options import home_option, store_option
from scrimp.cli.proxy_options import proxy_options, settings_flags
from scrimp.core.connection import connection_to
from scrimp.core.errors import ScrimpError
from scrimp.core.features import parse_features
from scrimp.core.home import prepare_home
from scrimp.core.logs import log_as_lines
from scrimp.core.settings import GatewaySettings, Settings, load_settings, load_valid_settings
from scrimp.core.upstreams import checked_upstreams, local_port
from scrimp.daemon.proxy import health_of
from scrimp.server.listen import bind


@click.command("up")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="0 takes any.  [default: 8787]")
@proxy_options
@store_option
@click.option("--host", metavar="ADDRESS", help="Beyond loopback, tokens are required.  [default: 127.0.0.1]")
@click.option("--require-tokens", is_flag=True, default=None, help="On loopback too, as behind nginx.")
@click.option("--workers", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: 1]")
@click.option("--idle-exit", type=float, hidden=True)
@home_option
def command(home: Path, port: int | None, store: str | None, idle_exit: float | None, **flags: Any) -> None:
    """Start the proxy in the foreground. It only observes until you --apply a feature."""
    gateway = {f"gateway.{name}": flags.pop(name) for name in ("host", "require_tokens", "workers")}
    given = {"port": port, "store": store, **gateway, **settings_flags(**flags)}
    # The background proxy serves the hooks too, which a mistyped setting must not stop.
    settings = (
        load_settings(home, given, Path.cwd())
        if idle_exit is None
        else load_valid_settings(home, given).settings
    )
    upstreams = checked_upstreams(settings.upstreams, allow_password=True)  # these are never stored
    if settings.port in map(local_port, msgspec.structs.astuple(upstreams)):
        raise ScrimpError(
            f"an upstream is on port {settings.port}, the proxy's own; choose another with --port"
        )
    if (connection := connection_to(msgspec.structs.astuple(upstreams), os.environ)).certificate:
        connection.tls_context()  # what cannot work stops the start, and not each request
    settings = msgspec.structs.replace(settings, upstreams=upstreams)
    if idle_exit is not None:  # a launch has started it, for this user alone
        settings = msgspec.structs.replace(settings, gateway=GatewaySettings())
    applied = ", ".join(sorted(parse_features(settings.apply or ())))
    prepare_home(home)
    listener = _listen(home, settings)
    log_as_lines("scrimp")
    from scrimp.server.proxy.serve import (
        serve_until_stopped,
    )  # after the port is ours, so that early clients queue

    doing = f"applying {applied}; recovery: {settings.recovery or 'none'}" if applied else "observing only"
    host, port = listener.getsockname()[:2]
    opening = f"on http://{f'[{host}]' if ':' in host else host}:{port}, {doing}"
    work = partial(serve_until_stopped, home, settings, idle_exit)
    if settings.is_gateway:
        _as_gateway(work, listener, settings, opening)
    else:
        click.echo(f"scrimp: {opening}", err=True)
        work(listener)


def _as_gateway(
    work: Callable[[socket.socket], None], listener: socket.socket, settings: Settings, opening: str
) -> None:
    from scrimp.gateway.logs import log_as_json
    from scrimp.gateway.workers import supervise

    log_as_json()
    logging.getLogger(__name__).info("%s%s", opening, "; tokens required" * settings.gateway.needs_tokens)
    if settings.gateway.workers > 1:
        supervise(work, listener, settings.gateway.workers)
    else:
        work(listener)


def _listen(home: Path, settings: Settings) -> socket.socket:
    try:
        return bind(settings.port, settings.gateway.host)
    except ScrimpError as error:
        if not health_of(home, settings.port):
            raise
        problem = f"port {settings.port} is taken by this home's own proxy; `scrimp stop` ends it"
        raise ScrimpError(problem) from error
