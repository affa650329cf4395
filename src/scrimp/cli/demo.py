"""`scrimp demo`: the saving on one conversation, offline."""

import asyncio
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from scrimp.cli.options import json_option
from scrimp.cli.output import print_json, print_rows, state
from scrimp.core.errors import ScrimpError
from scrimp.core.home import find_home, prepare_home
from scrimp.demo import play, work
from scrimp.demo.provider import count_tokens
from scrimp.providers.prices import PriceBook

_LINES_SHOWN = 14


@click.command("demo")
@click.option(
    "--home",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep the demo's records here, for `scrimp report`.  [default: a scratch folder]",
)
@json_option
def demo_command(home: Path | None, as_json: bool) -> None:
    """Play one conversation with and without scrimp, and compare the bills. It needs no key or network."""
    with tempfile.TemporaryDirectory(prefix="scrimp-") as scratch:
        home = prepare_home(find_home(home or Path(scratch, "home")))
        steps = list(work.steps(Path(scratch)))
        direct, ours = asyncio.run(play.direct(steps)), asyncio.run(play.through_scrimp(steps, home))
        exact = play.exact_originals(steps, ours, home)
    if not all(exact):
        raise ScrimpError("an original did not come back exactly; please report this")
    bills = {"direct": _bill(direct), "scrimp": _bill(ours)}
    saved = 1 - bills["scrimp"]["cost_usd"] / bills["direct"]["cost_usd"]
    if as_json:
        print_json(
            {"model": play.MODEL, **bills, "saved_pct": round(100 * saved, 1), "exact_originals": len(exact)}
        )
        return
    _print_results(steps, ours)
    rows = [
        (f"{name}, {bill['requests']} requests", f"${bill['cost_usd']:.4f}") for name, bill in bills.items()
    ]
    print_rows(
        [*rows, ("saved", f"{saved:.1%}")], f"\nThe bill on {play.MODEL}, from a stand-in for the provider"
    )
    if ours.recovered:
        click.echo(f"  scrimp's bill includes one recovery: scrimp expand {ours.recovered}")
    click.echo(f"\nAll {len(exact)} shortened results came back {state('exact', 'good')}, byte for byte.")
    click.echo("This is one short, scripted job, with results that suit the codec. No model ran.")
    click.echo("For your own figures, run `scrimp audit`. To start saving, run `scrimp run claude`.")


def _bill(outcome: play.DemoResult) -> dict[str, Any]:
    rates = PriceBook().rates(play.MODEL, time.time())
    if rates is None:
        raise ScrimpError(f"the price of {play.MODEL} is missing; install scrimp again")
    return {
        "requests": outcome.requests,
        "tokens": asdict(outcome.bill),
        "cost_usd": rates.cost(outcome.bill),
    }


def _print_results(steps: Sequence[work.Step], ours: play.DemoResult) -> None:
    click.echo(f"The task: {work.TASK}\n")
    sizes = (
        (step.title, count_tokens(step.output), count_tokens(seen))
        for step, seen in zip(steps, ours.seen, strict=True)
    )
    print_rows(
        ((title, f"{printed:>6,} -> {read:>5,}") for title, printed, read in sizes),
        "Tokens printed, and read by the model",
    )
    click.echo(f"\nWhat the model read after `{steps[0].arguments['command']}`")
    for line in ours.seen[0].splitlines()[:_LINES_SHOWN]:
        click.echo(f"  {line}".rstrip())
