"""`scrimp purge`: the only way that scrimp deletes what it has kept."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import click

from scrimp.cli.options import (
    colour_option,
    home_option,
    json_option,
    store_option,
    store_to_read,
    user_option,
)
from scrimp.cli.output import print_json, print_rows
from scrimp.cli.readout import age_in_seconds
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import load_settings
from scrimp.reports.audit.memory import MEMORY_FILE
from scrimp.runtime import control
from scrimp.store.purge import Purged, purge

_LABELS = {"exchanges": "requests", "bodies": "request bodies", "decisions": "decisions"}


@click.command("purge")
@click.option("--older-than", "age", metavar="AGE", required=True, help="Such as 2w, 30d, 12h or 45min.")
@click.option("--dry-run", is_flag=True, help="Count what would go, and delete nothing.")
@store_option
@user_option
@json_option
@colour_option
@home_option
def command(age: str, dry_run: bool, store: str | None, user: str | None, as_json: bool, home: Path) -> None:
    """Delete old records, and conversations idle for AGE with their originals."""
    if (seconds := age_in_seconds(age)) is None:
        raise ScrimpError(f"{age[:40]!r} is not an age; write 30d, 12h or 2w")
    purged = Purged()
    opened = store_to_read(home, load_settings(home, {"store": store}).store)
    proxy, before = control.running_proxy(home), time.time() - seconds
    for name in opened.team.users(user):
        purged += purge(opened, name, before, proxy_since=proxy.since if proxy else None, dry_run=dry_run)
    if not dry_run:
        (home / MEMORY_FILE).unlink(missing_ok=True)  # it names transcripts, and `audit` makes it anew
    if as_json:
        print_json({"dry_run": dry_run, **vars(purged)})
        return
    counts = {"conversations": purged.conversations, "originals": purged.originals}
    counts |= {label: purged.rows[table] for table, label in _LABELS.items()}
    print_rows(
        [(label, f"{count:,}") for label, count in counts.items()], "Would delete" if dry_run else "Deleted"
    )
    for note in _notes(purged):
        click.echo(note)


def _notes(purged: Purged) -> Iterator[str]:
    if count := purged.edited_conversations:
        yield (
            f"scrimp had edited {count:,} of these conversations. If you resume one, its prefix changes, "
            "which costs the cache and can cost the model's earlier reasoning, and hidden text is gone."
        )
    if count := purged.kept_in_use:
        yield f"Older conversations kept whole, since they or their forks are still in use: {count:,}."
    if count := purged.kept_for_proxy:
        yield (
            f"Idle conversations kept, since the running proxy may remember them: {count:,}. "
            "Run `scrimp stop`, then purge again."
        )
    if count := purged.unclaimed_originals:
        yield (
            f"Old files kept in the home's `originals`, since this store does not know them: {count:,}. "
            "If they are another store's, name it with --store."
        )
