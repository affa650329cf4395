"""`scrimp doctor --live`: ask, run the checks, store what they show, and print a page."""

import platform
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from scrimp import __version__
from scrimp.cli.output import Progress, print_json, print_rows, state, warn
from scrimp.core.beliefs import DEPENDENTS, Belief
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import Upstreams, load_settings
from scrimp.maintenance.live.checks import READ_AFTER, Result, all_checks, cost_limit
from scrimp.maintenance.live.session import Session, StoppedError, scratch_engine
from scrimp.maintenance.live.target import find_target
from scrimp.store import open_store, read_store
from scrimp.store.store import Store

_STATES = {True: "ok", False: "fail", None: "unknown"}
_WORDS = {"ok": ("ok", "good"), "fail": ("FAIL", "bad"), "unknown": ("unknown", "warn")}


def check_live(
    home: Path, url: str | None, upstream: str | None, model: str | None, *, is_agreed: bool, as_json: bool
) -> bool:
    """Return whether every check ran and none failed."""
    settings = load_settings(home, {"store": url}, Path.cwd())
    with closing(read_store(home, settings.store)) as store:
        target = find_target(home, settings, store, upstream, model)
    with scratch_engine(home, settings) as engine:
        if (rates := engine.deps.prices.rates(target.model, time.time())) is None:
            raise ScrimpError(
                "that model has no known price, so the cost has no limit; choose another --model"
            )
        limit = cost_limit(target.profile, rates)
        click.echo(
            f"This sends your key and made-up text to {target.profile.name} at {target.scope.origin}.\n"
            f"It costs at most {round(100 * limit)} cents at the model's price, "
            f"and takes about {READ_AFTER // 60 + 2} minutes.",
            err=True,
        )
        if not is_agreed and not _agrees():
            raise ScrimpError("nothing was sent; answer y, or give --yes")
        session = Session(engine, target, rates, limit)
        with closing(open_store(home, settings.store)) as store:
            results, stopped = _run(session, store)
    page = _page(session, limit, results, stopped)
    if as_json:
        print_json(page)
    else:
        _print(page)
    return bool(page["ok"])


def _agrees() -> bool:
    try:
        return click.confirm("Go on?", err=True)
    except click.Abort:  # no terminal, or Ctrl-C
        click.echo(err=True)
        return False


def _run(session: Session, store: Store) -> tuple[dict[Belief, Result], str]:
    """Store each finding as it comes. Returns them, and why the checks stopped early, if they did."""
    results: dict[Belief, Result] = {}
    progress = Progress()
    session.on_wait = lambda waited, total: progress("seconds waited", waited, total)
    try:
        for result in all_checks(session):
            results[result.belief] = result
            progress.clear()
            warn(f"check {len(results)} of {len(Belief)}, {result.belief}: {_STATES[result.holds]}")
            if result.holds is not None:
                store.beliefs.record(session.target.scope, result.belief, result.holds, time.time())
    except (StoppedError, KeyboardInterrupt) as error:
        progress.clear()
        return results, str(error) or "it was interrupted"
    return results, ""


def _page(session: Session, limit: float, results: dict[Belief, Result], stopped: str) -> dict[str, Any]:
    """Describe the checks without any text, key or private host name."""
    unchecked = "not checked" if stopped else "it needs a prefix that is read from the cache"
    checks = [results.get(belief, Result(belief, None, unchecked)) for belief in Belief]
    is_own = session.target.run.upstreams.anthropic == Upstreams().anthropic
    return {
        "ok": not stopped and all(check.holds is not False for check in checks),
        "scrimp": __version__,
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "upstream": "the provider's own" if is_own else "another address",
        "model": session.target.profile.name,
        "requests": len(session.answers),
        "cost_usd": round(session.spent, 6),
        "limit_usd": limit,
        "stopped": stopped or None,
        "checks": [
            {
                "check": belief.value,
                "state": _STATES[holds],
                "detail": detail,
                "switched_off": DEPENDENTS[belief].names if holds is False else [],
            }
            for belief, holds, detail in checks
        ],
    }


def _print(page: dict[str, Any]) -> None:
    rows = [(name, str(page[name])) for name in ("scrimp", "system", "upstream", "model", "requests")]
    rows.append(("cost", f"${page['cost_usd']:.4f} of at most ${page['limit_usd']:.2f}"))
    print_rows([*rows, *([("stopped", page["stopped"])] if page["stopped"] else [])], align="<")
    click.echo()
    for check in page["checks"]:
        word, tone = _WORDS[check["state"]]
        off = f"; switched off: {', '.join(check['switched_off'])}" if check["switched_off"] else ""
        click.echo(f"{state(f'{word:<7}', tone)}  {check['check']:<24}  {check['detail']}{off}")
