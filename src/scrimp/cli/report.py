"""`scrimp report`: where the money went, and what scrimp saved."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.cli.options import store_option, store_to_read, user_option
from scrimp.cli.readout import chosen_format, period_between, print_report, readout_options
from scrimp.core.settings import load_settings
from scrimp.providers.prices import PriceBook
from scrimp.reports.build import traffic_report


@click.command("report")
@readout_options
@store_option
@user_option
def command(
    since: str | None,
    until: str | None,
    as_json: bool,
    markdown: bool,
    html: bool,
    home: Path,
    store: str | None,
    user: str | None,
) -> None:
    """Show where the money went, and what scrimp saved.

    It covers the traffic through the proxy and the hooks. `scrimp audit` covers the rest.
    """
    form, period = chosen_format(json=as_json, markdown=markdown, html=html), period_between(since, until)
    settings = load_settings(home, {"store": store})
    prices = PriceBook(home, settings.pricing)
    opened = store_to_read(home, settings.store)
    print_report(traffic_report(opened, opened.team.users(user), period, prices), form)
