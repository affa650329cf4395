"""`scrimp hook`: one hook event, by hand. Installed hooks run the same client without the command line."""

import os
import sys
from pathlib import Path

import click

from scrimp.cli.options import home_option
from scrimp.core.agents import agents_with_hooks
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import load_valid_settings, own_variables
from scrimp.daemon.proxy import ensure_proxy


@click.command("hook")
@click.argument("host", type=click.Choice(agents_with_hooks()), required=False)
@click.option("--start", is_flag=True, hidden=True)
@click.option("--folder", type=Path, hidden=True)
@home_option
def hook_command(host: str | None, start: bool, folder: Path | None, home: Path) -> None:
    """Read one of an agent's hook events on standard input, and print the reply, if there is one.

    The hooks that `scrimp setup` installs do this by themselves.
    """
    if start:
        _start_daemon(home, folder)
    elif host:
        from scrimp.shim.client import relay  # it does not import on Windows

        sys.stdout.buffer.write(relay(host, str(home), sys.stdin.buffer.read(), waits=True))
    else:
        raise click.UsageError(f"name an agent: {', '.join(agents_with_hooks())}")


def _start_daemon(home: Path, folder: Path | None) -> None:
    """Start the proxy. It serves every project, so it inherits no variable from the one at `folder`."""
    own = own_variables(os.environ, folder)
    os.environ.clear()
    os.environ.update(own)
    settings, problems, lacks_a_file = load_valid_settings(home)
    if lacks_a_file:  # which may name the store
        raise ScrimpError(problems[0])
    # A mistyped upstream is left out, so clients that were pointed at the usual port must not find a proxy.
    ensure_proxy(home, 0 if problems else settings.port, settings.store)
