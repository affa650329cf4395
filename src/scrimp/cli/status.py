"""`scrimp status`: what is running, and what needs attention."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from scrimp.agents import hosts
from scrimp.cli.hosts import installed
from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json, print_rows, printable, state
from scrimp.core.errors import ScrimpError
from scrimp.core.features import Feature, parse_features
from scrimp.core.home import prepare_home
from scrimp.core.settings import Mode, Settings, load_settings
from scrimp.daemon import control
from scrimp.daemon.files import pause_file
from scrimp.store.errors import MissingStoreError


@click.command("status")
@click.option("--acknowledge", is_flag=True, help="Stop showing the faults of the requests so far.")
@json_option
@colour_option
@home_option
def command(acknowledge: bool, as_json: bool, home: Path) -> None:
    """Show the proxy, the hooks, and any fault that needs you. It starts nothing."""
    if acknowledge and home.exists():
        control.acknowledge_faults(prepare_home(home))
    status = _gather(home)
    if as_json:
        print_json(status)
        return
    for label, tone, key in (("FAULT", "bad", "faults"), ("warning", "warn", "warnings")):
        for text in status[key]:
            click.echo(f"{state(label, tone)}  {printable(text)}")
    print_rows(_rows(status), align="<")


def _gather(home: Path) -> dict[str, Any]:
    proxy = control.running_proxy(home)
    alarms, hooks = control.proxy_alarms(proxy), []
    applies = _applied_by_proxy(proxy.health) if proxy and proxy.health else []
    for name in hosts.ALL:
        try:
            hooks += [{"host": name, "scope": target.scope} for _, target in installed(home, name)]
        except ScrimpError as error:
            alarms.append(control.Alarm(False, str(error)))
    try:
        settings = load_settings(home, project=Path.cwd())
        applies += _applied_by_hooks(settings) if hooks else []
        if store := control.existing_store(home, settings.store):
            with closing(store):
                alarms += control.ledger_alarms(store)
    except ScrimpError as error:
        is_grave = not isinstance(error, MissingStoreError)  # the first request makes it
        alarms.append(control.Alarm(is_grave, f"{error} (see `scrimp doctor`)"))
    return {
        "home": str(home),
        "paused": pause_file(home).exists(),
        "running": bool(proxy and proxy.health),
        "proxy": {**proxy.health, "port": proxy.port} if proxy and proxy.health else None,
        "applies": applies,
        "hooks": hooks,
        "faults": [alarm.text for alarm in alarms if alarm.is_grave],
        "warnings": [alarm.text for alarm in alarms if not alarm.is_grave],
    }


def _applied_by_proxy(health: dict[str, Any]) -> list[dict[str, Any]]:
    launches = [
        {"to": f"scrimp run {one['agent']}", "apply": one["apply"]} for one in health.get("launches", [])
    ]
    return [*launches, {"to": "clients pointed at the proxy by hand", "apply": health["apply"]}]


def _applied_by_hooks(settings: Settings) -> list[dict[str, Any]]:
    """A hook sees one result at a time, so of the features it has only the codec."""
    features = parse_features(("safe",) if settings.apply is None else settings.apply) & {Feature.CODEC}
    gates = [name for name, mode in asdict(settings.gates).items() if mode is Mode.APPLY]
    return [{"to": "hooks", "apply": [*map(str, features), *gates]}]


def _rows(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if proxy := status["proxy"]:
        place = f"http://127.0.0.1:{proxy['port']}, pid {proxy['pid']}, version {proxy['version']}"
        yield "proxy", f"{state('running', 'good')} on {place}"
    else:
        yield "proxy", "not running"
    applied = [f"{', '.join(one['apply'])} ({one['to']})" for one in status["applies"] if one["apply"]]
    for text in dict.fromkeys(applied or ["nothing"]):
        yield "applies", printable(text) + "; no new edit while paused" * bool(applied and status["paused"])
    yield "paused", f"{state('yes', 'warn')}; `scrimp resume` ends it" if status["paused"] else "no"
    yield "hooks", ", ".join(f"{one['host']} ({one['scope']})" for one in status["hooks"]) or "none"
    yield "home", printable(status["home"])
