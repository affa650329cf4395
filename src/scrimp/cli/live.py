"""`scrimp live`: this conversation's spend, saving and cache."""

from __future__ import annotations

import json
import math
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import click
import msgspec

from scrimp.cli.options import colour_option, home_option, json_option, store_option, user_option
from scrimp.cli.output import printable, state
from scrimp.core.agents import identify
from scrimp.core.plugins import collect
from scrimp.core.runs import LOCAL_USER
from scrimp.core.settings import load_settings
from scrimp.providers import dialects
from scrimp.providers.dialect import as_dict, as_str
from scrimp.reports.formats.decision import decision_row
from scrimp.reports.formats.document import Row, Section
from scrimp.reports.formats.text import as_text
from scrimp.reports.meter import Meter, read_meter
from scrimp.reports.units import dollars, percent
from scrimp.store import read_store

_REFRESH_SECONDS = 1


@click.command("live")
@click.option("--once", is_flag=True, help="Print once and exit.")
@click.option("--line", is_flag=True, help="Print one line and exit, for Claude Code's status line.")
@json_option
@colour_option
@home_option
@store_option
@user_option
def live_command(
    once: bool, line: bool, as_json: bool, home: Path, store: str | None, user: str | None
) -> None:
    """Watch the latest conversation's spend, saving, cache and decisions.

    For Claude Code's status line, put this in its settings.json:

    \b
        "statusLine": {"type": "command", "command": "scrimp live --line"}
    """
    url = load_settings(home, {"store": store}).store
    session = _session_on_input() if line else ""
    render = _as_json if as_json else _as_line if line else _as_screen
    by_name = {dialect.name: dialect for dialect in collect("register_dialects", dialects)}
    shown = ""
    with suppress(KeyboardInterrupt):
        while True:
            with closing(read_store(home, url)) as opened:  # each time, since the first request makes it
                name = opened.team.users(user)[0] if user else LOCAL_USER
                fresh = render(read_meter(opened, name, by_name, session))
            if fresh != shown:
                if not (once or line or as_json):
                    click.clear()
                click.echo(shown := fresh)
            if once or line:
                return
            time.sleep(_REFRESH_SECONDS)


def _session_on_input() -> str:
    """Read the session that Claude Code describes to a status line's command."""
    if sys.stdin.isatty():
        return ""
    try:
        session = as_str(as_dict(json.loads(sys.stdin.buffer.read())).get("session_id"))
    except ValueError:
        return ""
    return identify({"x-claude-code-session-id": session}, "").session


def _as_json(meter: Meter | None) -> str:
    return json.dumps(msgspec.to_builtins(meter))


def _as_line(meter: Meter | None) -> str:
    if meter is None:
        return "scrimp: no requests yet"
    parts = [f"{dollars(meter.cost_usd)} spent" if meter.cost_usd is not None else "price unknown"]
    if meter.saved_usd:
        parts.append(f"~{dollars(meter.saved_usd)} saved")
    elif meter.potential_usd > 0:
        parts.append(f"could save ~{dollars(meter.potential_usd)}")
    cache = state(_cache(meter), "good" if meter.warm_seconds else "warn")
    return "scrimp: " + " | ".join([*parts, f"cache {cache}"])


def _as_screen(meter: Meter | None) -> str:
    if meter is None:
        return "No request has gone through the proxy yet. Start with `scrimp run AGENT`."
    rows = [
        Row("requests", f"{meter.requests:,}"),
        Row("spent, at list prices" if meter.subscription else "spent", dollars(meter.cost_usd)),
        Row("saved, estimated", dollars(meter.saved_usd)),
        *([Row("could also save, estimated", dollars(meter.potential_usd))] if meter.potential_usd else []),
        Row("last prompt, tokens", f"{meter.prompt_tokens:,}"),
        Row("last prompt, read from the cache", percent(meter.cached_share)),
        Row("cache", _cache(meter)),
        Row("last request", meter.last_request),
    ]
    sections = [Section("meter", printable(f"{meter.agent}, {meter.model}"), rows)]
    if meter.decisions:
        hint = "`scrimp show ID` explains a decision or a request."
        sections.append(
            Section("decisions", "Latest decisions", list(map(decision_row, meter.decisions)), [hint])
        )
    return as_text(sections)


def _cache(meter: Meter) -> str:
    if meter.warm_seconds is None:
        return "unused"
    return f"warm for {math.ceil(meter.warm_seconds / 60)} min" if meter.warm_seconds else "cold"
