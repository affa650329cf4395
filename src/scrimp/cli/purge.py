"""`scrimp purge`: the only way that scrimp deletes what it has kept."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from scrimp.cli.options import (
    age_in_seconds,
    home_option,
    json_option,
    store_option,
    store_to_read,
    user_option,
)
from scrimp.cli.output import print_json, print_rows
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import load_settings
from scrimp.maintenance.purge import purge_home
from scrimp.store.errors import StoreError
from scrimp.store.purge import Purged

_LABELS = {"exchanges": "requests", "bodies": "request bodies", "decisions": "decisions"}


@click.command("purge")
@click.option(
    "--older-than", "age", metavar="AGE", required=True, help="An age, such as 2w, 30d, 12h or 45min."
)
@click.option("--dry-run", is_flag=True, help="Count what would go, and delete nothing.")
@store_option
@user_option
@json_option
@home_option
def purge_command(
    age: str, dry_run: bool, store: str | None, user: str | None, as_json: bool, home: Path
) -> None:
    """Delete records, indexes and logs older than AGE, and conversations that have been idle as long.

    The stored originals of those conversations' tool results go with them. Settings and trained models stay.
    """
    if (seconds := age_in_seconds(age)) is None:
        raise ScrimpError(f"{age[:40]!r} is not an age; write 30d, 12h or 2w")
    url = load_settings(home, {"store": store}).store
    opened = store_to_read(home, url)
    purged, files = purge_home(opened, url, opened.team.users(user), seconds, dry_run=dry_run)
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
            f"scrimp had edited {count:,} of these conversations. If you resume one, its history changes, "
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
