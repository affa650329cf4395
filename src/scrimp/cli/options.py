"""Options that many commands share."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from scrimp.core.home import find_home
from scrimp.store import read_store

if TYPE_CHECKING:
    from scrimp.store.store import Store

Command = TypeVar("Command", bound=Callable[..., Any])


def _choose_colour(ctx: click.Context, _: click.Parameter, wanted: bool | None) -> None:
    ctx.color = False if wanted is None and os.environ.get("NO_COLOR") else wanted


def check_url(_ctx: click.Context, _param: click.Parameter, typed: str | None) -> str | None:
    """The error leaves the value out, since it may hold a password."""
    if typed is not None and not typed.startswith(("http://", "https://")):
        raise click.BadParameter("write a URL that starts with http:// or https://")
    return typed


def store_to_read(home: Path, url: str | None) -> Store:
    """Open an existing store until the command ends, which removes SQLite's side files."""
    store = read_store(home, url)
    click.get_current_context().call_on_close(store.close)
    return store


def judge_url_option(summary: str) -> Callable[[Command], Command]:
    return click.option("--judge-url", metavar="URL", callback=check_url, help=summary)


home_option = click.option(
    "--home",
    type=click.Path(path_type=Path),
    metavar="DIR",
    callback=lambda _ctx, _param, flag: find_home(flag),
    help="Folder for scrimp's state.  [default: $SCRIMP_HOME or ~/.scrimp]",
)
store_option = click.option("--store", metavar="URL", help="The database.  [default: a file in the home]")
user_option = click.option("--user", metavar="NAME", help="One member of a gateway's store.")
rows_option = click.option(
    "--from",
    "rows",
    type=click.Path(path_type=Path, readable=False),
    metavar="ROWS.jsonl",
    help="Your own labelled rows, in place of the traffic's.",
)
gateway_option = click.option(
    "--gateway", metavar="URL", help="A team's gateway. Your token is in $SCRIMP_GATEWAY_TOKEN."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
colour_option = click.option(
    "--color/--no-color",
    default=None,
    expose_value=False,
    callback=_choose_colour,
    help="Force colour on or off.",
)
