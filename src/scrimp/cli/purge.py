"""`scrimp purge`: the only way that scrimp deletes what it has kept."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from scrimp.agents.launch_folders import launch_folders
from scrimp.cli.leftovers import purge_leftovers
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
from scrimp.core.home import LOCAL_USER
from scrimp.core.settings import load_settings
from scrimp.daemon import control
from scrimp.store.errors import StoreError
from scrimp.store.purge import Live, Purged, purge
from scrimp.store.recorder import Recorder
from scrimp.store.store import Store, has_store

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
    """Delete old records, indexes and logs, and conversations idle for AGE with their originals."""
    if (seconds := age_in_seconds(age)) is None:
        raise ScrimpError(f"{age[:40]!r} is not an age; write 30d, 12h or 2w")
    url = load_settings(home, {"store": store}).store
    opened = store_to_read(home, url)
    # Stores share the home's originals, so what this one does not know may be another's.
    is_only_store = url == load_settings(home).store and not (url and has_store(home))
    users, before = opened.team.users(user), time.time() - seconds
    # The files go first: on a full disk, that makes room for the store's own work.
    files = purge_leftovers(home, before, dry_run=dry_run) if LOCAL_USER in users else Counter()
    if not dry_run:
        Recorder(opened).close()  # books the spend that a stopped proxy left, so that it is judged too
    purged = Purged()
    for name, live in _live(opened, users).items():
        everything = not seconds and is_only_store and not live.runs
        purged += purge(opened, name, before, live, everything=everything, dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, **vars(purged), "files": files})
    else:
        _print(purged, files, dry_run)
    try:
        if not dry_run:
            opened.database.compact()
    except StoreError as error:
        raise ScrimpError(
            f"deleted text may still be in the store's files, so purge again: {error}"
        ) from error


def _live(store: Store, users: list[str]) -> dict[str, Live]:
    """A gateway publishes no address, and may be on another machine, so it is taken to be running."""
    runs = [folder.name for folder, is_running in launch_folders(store.home).items() if is_running]
    served = {member.name for member in store.team.members() if member.revoked_at is None}
    if runs or not store.database.is_sqlite or control.running_proxy(store.home):
        served.add(LOCAL_USER)
    return {name: Live(runs=runs, is_served=name in served) for name in users}


def _print(purged: Purged, files: Counter[str], dry_run: bool) -> None:
    counts = {"conversations": purged.conversations, "originals": purged.originals}
    counts |= {label: purged.rows[table] for table, label in _LABELS.items()} | files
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
            f"Live conversations kept, since their agent is running or a proxy served them in the last hour: "
            f"{count:,}. End the agents, run `scrimp stop` or wait an hour, and purge again."
        )
    if count := purged.unclaimed_originals:
        yield (
            f"Old files kept in the home's `originals`, since this store does not know them: {count:,}. "
            "If they are another store's, name it with --store. "
            "`--older-than 0d` deletes them, if the home has no other store and no launch is running."
        )
