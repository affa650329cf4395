"""`scrimp show`: one request or decision, and what was cut from it."""

import difflib
from pathlib import Path

import click
import msgspec

from scrimp.cli.options import (
    home_option,
    json_option,
    store_option,
    store_to_read,
    user_option,
)
from scrimp.cli.output import print_json, printable
from scrimp.core.errors import ScrimpError
from scrimp.core.exchanges import Exchange
from scrimp.core.runs import LOCAL_USER
from scrimp.core.settings import load_settings
from scrimp.core.text import sanitize
from scrimp.providers.json_spans import NotJsonError, WrongShapeError
from scrimp.providers.parser import RequestParser
from scrimp.providers.registry import DIALECTS
from scrimp.reports.details import (
    PromptPart,
    ShortenedResult,
    compare_prompts,
    cut_heading,
    decision_sections,
    prompt_section,
    request_sections,
)
from scrimp.reports.text import as_text
from scrimp.store.decisions import StoredDecision
from scrimp.store.store import Store

_MAX_DECISIONS = 10_000
_MAX_DECISION_ID_LENGTH = 18
_DIFF_LINES = 24


@click.command("show")
@click.argument("wanted", metavar="[ID]", required=False)
@click.option("--full", is_flag=True, help="Print every cut in full, earlier ones too.")
@json_option
@home_option
@store_option
@user_option
@click.pass_context
def show_command(
    ctx: click.Context,
    wanted: str | None,
    full: bool,
    as_json: bool,
    home: Path,
    store: str | None,
    user: str | None,
) -> None:
    """Show one request or decision, and what was cut from it.

    `scrimp live` lists recent IDs. With none, `scrimp show` takes the latest request, or a later
    decision of the library or a hook, and `scrimp explain` the router's latest decision.
    """
    opened = store_to_read(home, load_settings(home, {"store": store}).store)
    user = opened.team.users(user)[0] if user else LOCAL_USER
    is_route = ctx.info_name == "explain"
    found = _find(opened, user, sanitize(wanted)) if wanted else _latest(opened, user, is_route)
    if isinstance(found, Exchange):
        _print_request(opened, user, found, full, as_json)
    elif as_json:
        print_json({"decision": msgspec.to_builtins(found)})
    else:
        click.echo(as_text(decision_sections(found)))


def _find(store: Store, user: str, wanted: str) -> Exchange | StoredDecision:
    if exchange := store.ledger.latest(user, id=wanted):
        return exchange
    is_number = wanted.isdecimal() and len(wanted) <= _MAX_DECISION_ID_LENGTH
    if is_number and (found := store.decisions.newest(user, 1, id=int(wanted))):
        return found[0]
    if found := store.decisions.newest(user, 1, subject=wanted):
        return found[0]
    raise ScrimpError(
        f"no request or decision {wanted!r} in {store.home}; `scrimp live --once` lists recent ones"
    )


def _latest(store: Store, user: str, is_route: bool) -> Exchange | StoredDecision:
    if not is_route:
        latest: list[Exchange | StoredDecision | None]
        latest = [store.ledger.latest(user), *store.decisions.newest_on_lone_results(user, 1)]
        if newest := max(filter(None, latest), key=lambda one: one.at, default=None):
            return newest
        raise ScrimpError("no request has gone through the proxy yet; start with `scrimp run AGENT`")
    if found := store.decisions.newest(user, 1, kind="route"):
        return found[0]
    raise ScrimpError(
        "the router has decided nothing yet; give an ID, or see the latest request with `scrimp show`"
    )


def _print_request(store: Store, user: str, exchange: Exchange, full: bool, as_json: bool) -> None:
    decisions = store.decisions.newest(user, _MAX_DECISIONS, exchange=exchange.id)[::-1]
    parts = _prompt_parts(store, user, exchange)
    if as_json:
        shown = {"request": exchange, "decisions": decisions, "bodies_stored": parts is not None}
        print_json(msgspec.to_builtins(shown | {"prompt": parts or []}))
        return
    click.echo(as_text([*request_sections(exchange, decisions), prompt_section(parts)]))
    if cuts := [part for part in parts or () if isinstance(part, ShortenedResult)]:
        click.echo("\nCuts (`scrimp expand REF` prints an original)")
    for cut in cuts:
        click.echo("  " + printable(cut_heading(cut)))
        if full or (cut.decision and cut.decision.exchange == exchange.id):
            _print_difference(cut, full)


def _prompt_parts(store: Store, user: str, exchange: Exchange) -> list[PromptPart] | None:
    body = store.bodies.get(user, exchange.id)
    if body is None:
        return None
    by_name = DIALECTS
    try:
        received, sent = (RequestParser().read(by_name[exchange.dialect], "", raw) for raw in body)
    except (KeyError, NotJsonError, WrongShapeError):
        return []
    of_thread = store.decisions.newest(user, _MAX_DECISIONS, thread=exchange.thread, outcome="applied")
    by_subject = {one.subject: one for one in reversed(of_thread) if one.at <= exchange.at}
    return compare_prompts(received, sent, by_subject.get)


def _print_difference(cut: ShortenedResult, full: bool) -> None:
    sides = (text.split("\n") for text in (cut.agent_sent, cut.model_saw))
    lines = list(
        difflib.unified_diff(next(sides), next(sides), "the agent sent", "the model saw", n=1, lineterm="")
    )
    for line in lines if full else lines[:_DIFF_LINES]:
        click.echo("    " + printable(line.expandtabs()))
    if not full and len(lines) > _DIFF_LINES:
        click.echo(f"    ... {len(lines) - _DIFF_LINES:,} more lines with --full")
