"""Options that say how traffic is treated, shared by `up` and `run`."""

from __future__ import annotations

from typing import Any

import click

from scrimp.cli.options import Command, check_url, judge_url_option
from scrimp.core.features import Feature, Recovery
from scrimp.core.settings import Upstreams, read_share
from scrimp.core.upstreams import checked_upstream


def _share(_ctx: click.Context, _param: click.Parameter, typed: str | None) -> float | None:
    if typed is None:
        return None
    if (share := read_share(typed)) is None:
        raise click.BadParameter("write a share of the threads, such as 10%")
    return share


_OPTIONS = (
    click.option("--upstream", metavar="URL", callback=check_url, help="One origin for every provider."),
    click.option("--apply", metavar="LIST", help=f"Features, with commas: safe, {', '.join(Feature)}."),
    click.option(
        "--recovery",
        type=click.Choice([mode.value for mode in Recovery]),
        help="How the model gets withheld text back.",
    ),
    click.option(
        "--holdout",
        metavar="SHARE",
        callback=_share,
        help="Leave this share of threads unedited, such as 10%.",
    ),
    click.option("--store-bodies", is_flag=True, default=None, help="Keep whole requests, prompts included."),
    judge_url_option("A System One service to ask instead of the local judge."),
)


def proxy_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def settings_flags(
    upstream: str | None, apply: str | None, judge_url: str | None, **plain: Any
) -> dict[str, Any]:
    """The values of `proxy_options`, under the keys of the settings."""
    if upstream is not None:  # here, so that an error names the option and not the settings
        checked_upstream(upstream, "--upstream", allow_password=True)
    origins = {f"upstreams.{provider}": upstream for provider in Upstreams.__struct_fields__}
    return {"apply": None if apply is None else apply.split(","), "judge.url": judge_url, **origins, **plain}
