"""`scrimp team`: who may use a gateway, and how much they may spend."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import click

from scrimp.cli.options import home_option, json_option, store_option
from scrimp.cli.output import print_json, print_rows
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import load_settings
from scrimp.reports.text import dollars
from scrimp.store import open_store, read_store
from scrimp.store.team import Member, Team


@click.group("team")
def team_command() -> None:
    """Manage a gateway's members, tokens and budgets. It edits the database, so the gateway need not run."""


@team_command.command("add")
@click.argument("name")
@click.option(
    "--daily-usd", metavar="USD", help="A daily budget in dollars.  [default: the setting gateway.daily_usd]"
)
@store_option
@json_option
@home_option
def add(name: str, daily_usd: str | None, store: str | None, as_json: bool, home: Path) -> None:
    """Add a member, and print their token. It is never shown again."""
    budget = None if daily_usd is None else _budget(daily_usd)
    with _team(home, store, may_create=True) as team:
        token = team.add(name, budget)
    if as_json:
        print_json({"name": name, "token": token})
    else:
        click.echo(token)
        click.echo(f"scrimp: {name} sets SCRIMP_GATEWAY_TOKEN to this; it is never shown again", err=True)


@team_command.command("list")
@store_option
@json_option
@home_option
def list_members(store: str | None, as_json: bool, home: Path) -> None:
    """Show each member, with what they have spent today."""
    with _team(home, store) as team:
        members = team.members()
    if as_json:
        times = ("added_at", "revoked_at")
        print_json([one._asdict() | {key: _time(getattr(one, key)) for key in times} for one in members])
    elif members:
        print_rows([(member.name, _today(member)) for member in members], "Spent today", align="<")
    else:
        click.echo("No members yet; `scrimp team add NAME` makes one.")


@team_command.command("revoke")
@click.argument("name")
@store_option
@home_option
def revoke(name: str, store: str | None, home: Path) -> None:
    """Revoke a member's token, on every replica. Their records stay."""
    with _team(home, store) as team:
        team.revoke(name)
    click.echo(f"Revoked the token of {name}.")


@team_command.command("budget", context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("usd")
@store_option
@home_option
def budget(name: str, usd: str, store: str | None, home: Path) -> None:
    """Set a member's daily budget in dollars, or with `default`, use the setting gateway.daily_usd."""
    amount = None if usd == "default" else _budget(usd)
    with _team(home, store) as team:
        team.set_budget(name, amount)
    click.echo(f"The daily budget of {name} is {'the default' if amount is None else dollars(amount)}.")


@contextmanager
def _team(home: Path, url: str | None, may_create: bool = False) -> Iterator[Team]:
    opener = open_store if may_create else read_store
    with closing(opener(home, load_settings(home, {"store": url}).store)) as store:
        yield store.team


def _budget(typed: str) -> float:
    try:
        amount = float(typed.strip().removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise ScrimpError(f"{typed[:40]!r} is not a budget; write dollars, such as 50")
    return amount


def _today(member: Member) -> str:
    limit = "" if member.daily_usd is None else f" of {dollars(member.daily_usd)}"
    return dollars(member.spent_today_usd) + limit + (", revoked" if member.revoked_at else "")


def _time(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")
