"""`scrimp models`: what answers each slot, and the models that the router knows."""

from __future__ import annotations

import time
from dataclasses import asdict
from pathlib import Path

import click
import msgspec

from scrimp.cli import backends
from scrimp.cli.options import check_url, colour_option, home_option, json_option, rows_option
from scrimp.cli.output import print_json, print_rows
from scrimp.core.errors import ScrimpError
from scrimp.core.home import prepare_home
from scrimp.core.settings import load_settings
from scrimp.core.usage import Rates
from scrimp.features.route.build import build_router
from scrimp.features.route.resolver import Resolver
from scrimp.learning.backends import measure, standings
from scrimp.learning.loop import Learning
from scrimp.learning.measuring import Measured
from scrimp.learning.rows import read_rows
from scrimp.providers.models import Profile, Tier

_MILLION = 1e6


@click.command("models")
@click.option("--add", metavar="NAME", help="Register a judge at --url, for the tier and the tool gate.")
@click.option(
    "--url", metavar="URL", callback=check_url, help="A System One base URL, or one that ends in /score."
)
@click.option("--key-variable", metavar="NAME", help="The variable that holds its key.")
@click.option("--use", metavar="NAME", help="Have this backend answer.")
@click.option("--rollback", is_flag=True, help="Undo the last promotion or choice.")
@click.option("--slot", metavar="SLOT", help="Narrow --use or --rollback to one slot.")
@click.option("--measure", is_flag=True, help="Score every backend on the labelled decisions.")
@click.option(
    "--router", is_flag=True, help="Measure, and use each slot's most precise backend that is quick enough."
)
@rows_option
@click.option("--all", "everything", is_flag=True, help="Also list the models that the router never chooses.")
@json_option
@colour_option
@home_option
def command(
    add: str | None,
    url: str | None,
    key_variable: str | None,
    use: str | None,
    rollback: bool,
    slot: str | None,
    measure: bool,
    router: bool,
    rows: Path | None,
    everything: bool,
    as_json: bool,
    home: Path,
) -> None:
    """Show or choose what answers each slot, and show the router's catalogue.

    A running proxy follows a change at once. The `[route]` table of the settings reorders, extends
    and narrows the catalogue.
    """
    if sum(map(bool, (use, rollback, router))) > 1:
        raise ScrimpError("give only one of --use, --rollback and --router")
    if (
        ((url or key_variable) and not add)
        or (slot and not (use or rollback))
        or (rows and not (measure or router))
    ):
        raise ScrimpError("--url goes with --add, --slot with --use or --rollback, and --from with --measure")
    settings = load_settings(home, project=Path.cwd())
    if add:
        backends.add(prepare_home(home), add, url, key_variable)
    if use:
        backends.use(prepare_home(home), use, slot)
    if rollback:
        backends.roll_back(prepare_home(home), slot)
    measured = _measured(home, rows) if measure or router else {}
    if router:
        backends.use_the_best(home, measured, settings.learn.latency_budget_ms)
    found, resolver = standings(home, settings), build_router(home, settings).resolver
    groups = _groups(resolver, everything)
    if as_json:
        catalogue = {name: [_as_json(one, resolver) for one in of] for name, of in groups.items()}
        print_json(msgspec.to_builtins({"slots": found, "measured": measured}) | {"catalogue": catalogue})
        return
    backends.print_measured(measured)
    backends.print_standings(found)
    if not (add or use or rollback or measured):
        _print_catalogue(groups, resolver)


def _measured(home: Path, rows: Path | None) -> dict[str, list[Measured]]:
    learning = Learning.open(home)
    lessons = learning.lessons_in(read_rows(rows)) if rows else learning.lessons()
    known = learning.registry.read().slots
    return {one.learner.slot: measure(learning, one) for one in lessons if one.learner.slot in known}


def _groups(resolver: Resolver, everything: bool) -> dict[str, list[Profile]]:
    groups = {tier.value: list(resolver.of_tier(tier)) for tier in Tier}
    if everything:
        listed = {profile.name for profiles in groups.values() for profile in profiles}
        groups["other"] = [one for one in resolver.catalogue.models.values() if one.name not in listed]
    return groups


def _print_catalogue(groups: dict[str, list[Profile]], resolver: Resolver) -> None:
    for name, profiles in groups.items():
        rows = [(one.name.ljust(21), _describe(one, resolver)) for one in profiles]
        print_rows(rows, f"The router's {name} models", align="<")
    click.echo("Prices are per million tokens, before any long-context step.")


def _per_million(profile: Profile, resolver: Resolver) -> Rates | None:
    rates = resolver.rates(profile.name, time.time(), 0)
    return rates and rates.times(_MILLION)


def _as_json(profile: Profile, resolver: Resolver) -> dict[str, object]:
    rates = _per_million(profile, resolver)
    prices = rates and {name: round(price, 6) for name, price in asdict(rates).items()}
    return msgspec.structs.asdict(profile) | {"allowed": resolver.allows(profile), "usd_per_million": prices}


def _describe(profile: Profile, resolver: Resolver) -> str:
    rates = _per_million(profile, resolver)
    price = f"${rates.uncached:g} in, ${rates.output:g} out" if rates else "price unknown"
    return f"{profile.window // 1000:>5,}k window, {price}{'' if resolver.allows(profile) else ', excluded'}"
