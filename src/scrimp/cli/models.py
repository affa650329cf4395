"""`scrimp models`: which backend answers each predictor, and the models that the router knows."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import click
import msgspec

from scrimp.build import build_router
from scrimp.cli.options import check_url, home_option, json_option, rows_option
from scrimp.cli.output import predictor_name, print_json, print_rows, printable, state
from scrimp.core.errors import ScrimpError
from scrimp.core.home import prepare_home
from scrimp.core.settings import load_settings, validate
from scrimp.core.usage import Rates
from scrimp.features.route.resolver import Resolver
from scrimp.learning.backends import MAX_LATENCY_MS, Measurement, PredictorStatus, measure, pick, statuses
from scrimp.learning.loop import Learning
from scrimp.learning.registry import RULES, JudgeEndpoint, Registry, RegistryFile
from scrimp.learning.rows import read_rows
from scrimp.providers.models import Profile, Tier
from scrimp.reports.text import dollars

_MILLION = 1e6


@click.command("models")
@click.option("--add", metavar="NAME", help="Register a judge at --url, for `tier` and `tool_gate`.")
@click.option(
    "--url", metavar="URL", callback=check_url, help="The judge's base URL, or a URL that ends in /score."
)
@click.option("--key-variable", metavar="NAME", help="The variable that holds its key.")
@click.option("--use", metavar="NAME", help="Use this backend: `rules`, a trained version or a judge.")
@click.option("--rollback", is_flag=True, help="Undo the last change of backend.")
@click.option("--slot", "predictor", metavar="PREDICTOR", help="Narrow --use or --rollback to one predictor.")
@click.option("--measure", is_flag=True, help="Score every backend on the labelled decisions.")
@click.option(
    "--router",
    is_flag=True,
    help="Measure, and use each predictor's most precise backend that is quick enough.",
)
@rows_option
@click.option("--all", "everything", is_flag=True, help="Also list the models that the router never chooses.")
@json_option
@home_option
def command(
    add: str | None,
    url: str | None,
    key_variable: str | None,
    use: str | None,
    rollback: bool,
    predictor: str | None,
    measure: bool,
    router: bool,
    rows: Path | None,
    everything: bool,
    as_json: bool,
    home: Path,
) -> None:
    """Show or choose what answers each predictor, and list the models that the router knows.

    A predictor is a model that scrimp can train: codec, compact, tool_gate, tier, or one for a question
    of the judge. A running proxy follows a change at once. The `[route]` table of the settings
    reorders, extends and narrows the router's list.
    """
    if sum(map(bool, (use, rollback, router))) > 1:
        raise ScrimpError("give only one of --use, --rollback and --router")
    if (
        ((url or key_variable) and not add)
        or (predictor and not (use or rollback))
        or (rows and not (measure or router))
    ):
        raise ScrimpError("--url goes with --add, --slot with --use or --rollback, and --from with --measure")
    settings = load_settings(home, project=Path.cwd())
    if add:
        _add(prepare_home(home), add, url, key_variable)
    if use:
        _use(prepare_home(home), use, predictor)
    if rollback:
        _roll_back(prepare_home(home), predictor)
    measured = _measured(home, rows) if measure or router else {}
    if router:
        _use_the_best(home, measured)
    found, resolver = statuses(home, settings), build_router(home, settings).resolver
    groups = _groups(resolver, everything)
    if as_json:
        catalogue = {name: [_as_json(one, resolver) for one in of] for name, of in groups.items()}
        print_json(msgspec.to_builtins({"slots": found, "measured": measured}) | {"catalogue": catalogue})
        return
    _print_measured(measured)
    _print_statuses(found)
    if not (add or use or rollback or measured):
        _print_catalogue(groups, resolver)


def _measured(home: Path, rows: Path | None) -> dict[str, list[Measurement]]:
    learning = Learning.open(home)
    training_sets = learning.training_sets_from(read_rows(rows)) if rows else learning.training_sets()
    known = learning.registry.read().predictors
    return {
        one.learner.predictor: measure(learning, one)
        for one in training_sets
        if one.learner.predictor in known
    }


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


def _add(home: Path, name: str, url: str | None, key_variable: str | None) -> None:
    if not url:
        raise ScrimpError("--add needs --url: a System One base URL, or one that ends in /score")
    judge = validate({"judge": {"url": url, "key_variable": key_variable}}, "--add").judge
    with Registry(home).changing() as registry:
        registry.add(name, JudgeEndpoint(url, judge.url_model, key_variable))


def _use(home: Path, name: str, predictor: str | None) -> None:
    """Make a backend active for one predictor, or with none named for every one that has it."""
    with Registry(home).changing() as registry:
        predictors = [_predictor_named(registry, predictor)] if predictor else registry.predictors
        if not (chosen := {one: name for one in predictors if name in registry.backends(one)}):
            known = dict.fromkeys(backend for one in predictors for backend in registry.backends(one))
            raise ScrimpError(
                f"{predictor or 'scrimp'} has no backend {name[:40]!r}; choose from {', '.join(known)}"
            )
        registry.use(chosen)


def _roll_back(home: Path, predictor: str | None) -> None:
    with Registry(home).changing() as registry:
        registry.roll_back(predictor and _predictor_named(registry, predictor))


def _use_the_best(home: Path, measured: Mapping[str, Sequence[Measurement]]) -> None:
    chosen = {
        predictor: name for predictor, found in measured.items() if (name := pick(found, MAX_LATENCY_MS))
    }
    with Registry(home).changing() as registry:
        registry.use(chosen)


def _print_statuses(found: Sequence[PredictorStatus]) -> None:
    rows = []
    for one in found:
        notes = [f"{one.pinned_by} outranks the registry's {one.active}"] if one.pinned_by else []
        notes += [f"{state('fell back', 'warn')}: {printable(problem)}" for problem in one.problems]
        if others := [name for name in one.backends if name not in (one.answering, RULES)]:
            notes.append(f"also has {', '.join(others)}")
        rows.append((predictor_name(one.predictor, one.question), "; ".join([one.answering, *notes])))
    print_rows(rows, "What answers each predictor", align="<")


def _print_measured(measured: Mapping[str, Sequence[Measurement]]) -> None:
    for predictor, found in measured.items():
        name = predictor_name(predictor)
        title = next((f"{name}, on {one.scores.rows:,} rows" for one in found if one.scores), name)
        print_rows([(one.backend, _describe_measurement(one)) for one in found], title, align="<")


def _describe_measurement(measured: Measurement) -> str:
    scores = measured.scores
    if measured.problem or not scores:
        return f"{state('unmeasured', 'warn')}: {printable(measured.problem)}"
    acts = (
        f"precision {scores.precision:.2f} of {scores.acted:,}"
        if scores.precision is not None
        else "never acts"
    )
    worth = f"accuracy {scores.accuracy:.2f}" if scores.net_usd is None else f"net {dollars(scores.net_usd)}"
    return f"{acts}, {worth}, {measured.latency_ms:.2f} ms"


def _predictor_named(registry: RegistryFile, typed: str) -> str:
    """Find a predictor. One of the judge's may be named by its start."""
    found = [
        predictor
        for predictor in registry.predictors
        if predictor == typed or (predictor in registry.questions and predictor.startswith(typed))
    ]
    if len(found) != 1:
        raise ScrimpError(f"{typed[:40]!r} is not one predictor; `scrimp models` lists them")
    return found[0]
