"""`scrimp models`: the models that the router knows."""

from __future__ import annotations

import time
from dataclasses import asdict
from pathlib import Path

import click
import msgspec

from scrimp.cli.options import home_option, json_option
from scrimp.cli.output import print_json, print_rows
from scrimp.core.settings.load import load_settings
from scrimp.core.usage import Rates
from scrimp.pricing.catalogue import Profile, Tier
from scrimp.routing.resolver import Resolver
from scrimp.runtime.router import build_router

_MILLION = 1e6


@click.command("models")
@click.option("--all", "everything", is_flag=True, help="Also list the models that the router never chooses.")
@json_option
@home_option
def command(everything: bool, as_json: bool, home: Path) -> None:
    """Show the router's catalogue: each tier's models, best first.

    The `[route]` table of the settings reorders, extends and narrows it.
    """
    resolver = build_router(home, load_settings(home, project=Path.cwd())).resolver
    groups = {tier.value: list(resolver.of_tier(tier)) for tier in Tier}
    if everything:
        listed = {profile.name for profiles in groups.values() for profile in profiles}
        groups["other"] = [one for one in resolver.catalogue.models.values() if one.name not in listed]
    if as_json:
        print_json(
            {"catalogue": {name: [_as_json(one, resolver) for one in of] for name, of in groups.items()}}
        )
        return
    for name, profiles in groups.items():
        print_rows(
            [(one.name.ljust(21), _describe(one, resolver)) for one in profiles], title=name, align="<"
        )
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
