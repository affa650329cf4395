"""`scrimp audit`: where the money went, from the agents' own transcripts."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from scrimp.audit.audit import Audit
from scrimp.cli.options import store_to_read
from scrimp.cli.progress import Progress, name_unread
from scrimp.cli.readout import chosen_format, period_between, print_report, readout_options
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import load_settings
from scrimp.store.store import DATABASE_FILE
from scrimp.transcripts.find import logs_at, usual_logs

_USUALLY_REPLAYED = "1500"


@click.command("audit")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--replay",
    metavar="N|all",
    default=_USUALLY_REPLAYED,
    show_default=True,
    help="About how many requests to replay; 0 gives the spend alone.",
)
@readout_options
def command(
    paths: tuple[Path, ...],
    replay: str,
    since: str | None,
    until: str | None,
    as_json: bool,
    markdown: bool,
    html: bool,
    home: Path,
) -> None:
    """Show where the money went in your agents' own transcripts, and what scrimp would have saved.

    PATH is a transcript of Claude Code, Codex, Gemini CLI, OpenCode, pi or oh-my-pi, a folder of them,
    or a scrimp home with stored bodies. With none, the usual places are searched. Nothing is sent anywhere.
    """
    form, period = chosen_format(json=as_json, markdown=markdown, html=html), period_between(since, until)
    settings, progress = load_settings(home), Progress()
    audit = Audit(
        home=home,
        settings=settings,
        period=period,
        most_replayed=_count(replay),
        progress=progress,
    )
    homes = [path for path in paths if (path / DATABASE_FILE).is_file()]
    logs = logs_at(path for path in paths if path not in homes) if paths else usual_logs()
    stores = [store_to_read(path, None) for path in homes] if paths else [store_to_read(home, settings.store)]
    try:
        report = audit.run(logs, stores)
    finally:
        progress.clear()
    name_unread(audit.unread)
    print_report(report, form, unread=audit.unread)


def _count(typed: str) -> int:
    if typed != "all" and not (typed.isdecimal() and len(typed) < 12):
        raise ScrimpError("--replay takes a number of requests, or `all`")
    return sys.maxsize if typed == "all" else int(typed)
