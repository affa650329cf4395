"""`scrimp report`: where the money went, and what scrimp saved."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import click

from scrimp.cli.options import home_option, json_option
from scrimp.cli.output import print_json, print_rows
from scrimp.core.runs import LOCAL_USER
from scrimp.core.settings import load_settings
from scrimp.store import open_store
from scrimp.store.tallies import Sums, Tallies, date_of


@click.command("report")
@json_option
@home_option
def command(as_json: bool, home: Path) -> None:
    """Show where the money went, and what scrimp saved."""
    tallies = open_store(home, load_settings(home).store).ledger.tallies(LOCAL_USER)
    totals = _totals(tallies.total())
    if as_json:
        print_json({"totals": totals} | {f"by_{a}": _by(a, tallies) for a in ("model", "agent", "day")})
    else:
        print_rows((name, f"{amount:,}") for name, amount in totals.items())


def _totals(sums: Sums) -> dict[str, float]:
    usage = sums.usage
    return {
        "requests": round(sums["requests"]),
        "input_tokens": usage.uncached,
        "cache_read_tokens": usage.cache_read,
        "cache_write_tokens": usage.cache_write,
        "output_tokens": usage.output,
        "cost_usd": sums["cost_usd"],
    }


def _by(axis: str, tallies: Tallies) -> list[dict[str, object]]:
    groups: defaultdict[str, Sums] = defaultdict(Sums)
    for cell, sums in tallies.items():
        groups[str(date_of(cell.day)) if axis == "day" else getattr(cell, axis)].add(sums.items())
    return [{"name": name, **_totals(sums)} for name, sums in sorted(groups.items())]
