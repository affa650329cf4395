"""What `report` and `audit` share: a period, and the four formats."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

import click
import msgspec

from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json
from scrimp.core.errors import ScrimpError
from scrimp.reports.formats.markdown import as_markdown
from scrimp.reports.formats.outline import outline, title_of
from scrimp.reports.formats.text import as_text
from scrimp.reports.model import Report
from scrimp.reports.privacy import check_shareable
from scrimp.store.ledger import ALL_TIME, Period

_SECONDS = {"min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AGO = re.compile(r"(\d{1,6})(min|[mhdw])")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def readout_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = (
        click.option("--since", metavar="WHEN", help="A date, a time, `today`, or an age such as 30d or 2h."),
        click.option("--until", metavar="WHEN", help="The same; a date includes its whole day."),
        json_option,
        click.option("--markdown", is_flag=True, help="Print Markdown, to share."),
        click.option("--html", is_flag=True, help="Print one self-contained page, to share."),
        colour_option,
        home_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def period_between(since: str | None, until: str | None) -> Period:
    period = Period(
        _moment(since, days_on=0) if since else ALL_TIME.since,
        _moment(until, days_on=1) if until else ALL_TIME.until,
    )
    if period.since >= period.until:
        raise ScrimpError("--since must come before --until")
    return period


def age_in_seconds(typed: str) -> int | None:
    ago = _AGO.fullmatch(typed.strip())
    if ago and ago[2] == "m" and (count := int(ago[1])):
        raise ScrimpError(f"{ago[0]!r} could be minutes or months; write {count}min or {30 * count}d")
    return int(ago[1]) * _SECONDS.get(ago[2], 0) if ago else None


def chosen_format(**flags: bool) -> str:
    chosen = [name for name, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise ScrimpError("give only one of --json, --markdown and --html")
    return chosen[0] if chosen else "text"


def print_report(report: Report, form: str, **private: object) -> None:
    """`private` adds to the JSON alone, which is not meant for sharing."""
    if form == "json":
        print_json(msgspec.to_builtins(report) | private)
    elif form == "text":
        click.echo(as_text(outline(report)))
    else:
        check_shareable(msgspec.to_builtins(report))
        click.echo(_shareable(report, form).encode())  # both are UTF-8, whatever the terminal takes


def _shareable(report: Report, form: str) -> str:
    if form == "markdown":
        return as_markdown(title_of(report), outline(report))
    from scrimp.reports.formats.page import as_page  # only it needs the template engine

    return as_page(report)


def _moment(typed: str, days_on: int) -> float:
    """`days_on` moves a bare date to a later midnight."""
    typed = typed.strip()
    if (age := age_in_seconds(typed)) is not None:
        return time.time() - age
    try:
        if typed.lower() in _DAYS_AGO:
            typed = str(date.today() - timedelta(_DAYS_AGO[typed.lower()]))
        is_date = len(typed) <= len("2026-12-01")
        return (datetime.fromisoformat(typed) + timedelta(days_on * is_date)).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ScrimpError(
            f"{typed[:40]!r} is not a time; write 2026-12-01, 2026-12-01T09:30, 30d or 2h"
        ) from None
