"""`scrimp learn`: turn traffic into labels, and show the regret."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import click
import msgspec

from scrimp.cli.options import colour_option, home_option, json_option, store_option, user_option
from scrimp.cli.output import Progress, dollars, name_unread, print_json, print_rows
from scrimp.core.decisions import Outcome
from scrimp.core.examples import SLOTS
from scrimp.learning.importing import import_transcripts
from scrimp.learning.loop import Learning
from scrimp.learning.regret import Regret, as_booked, regret_of
from scrimp.transcripts.files import transcripts_at, usual_transcripts

_TITLES = {
    "applied": "Regret of what was applied, estimated",
    "observed": "Regret of what was only observed, had it been applied",
    "transcripts": "Regret of the codec in transcripts, had it been applied",
}


@click.command("learn")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--transcripts", is_flag=True, help="Also import the transcripts in the agents' usual places.")
@json_option
@colour_option
@home_option
@store_option
@user_option
def command(
    paths: tuple[Path, ...], transcripts: bool, as_json: bool, home: Path, store: str | None, user: str | None
) -> None:
    """Label recorded decisions by what followed them, and show the regret.

    PATH is an agent's transcript, or a folder of them, to learn from as well. None of its text is kept.
    """
    logs = transcripts_at(paths) + (usual_transcripts() if transcripts else [])
    learning, progress = Learning.open(home, store, user, may_create=bool(logs)), Progress()
    try:
        unread = import_transcripts(learning, logs, progress) if logs else {}
    finally:
        progress.clear()
    name_unread(unread)
    new, examples = learning.write_labels(), learning.examples()
    sources = Counter(label.source.value for label in learning.traffic.labels.values())
    waiting = sum(one.is_open and one.decision.id not in learning.traffic.labels for one in learning.settled)
    counts = {slot: sum(one.slot == slot for one in examples) for slot in SLOTS}
    regrets = _regrets(learning)
    if as_json:
        found = {"new_labels": new, "labels": sources, "waiting": waiting, "examples": counts}
        print_json(found | {"regret": msgspec.to_builtins(regrets), "unread": unread})
        return
    rows = [(source.replace("_", " "), f"{count:,}") for source, count in sources.most_common()]
    print_rows(
        [*rows, ("too recent to tell", f"{waiting:,}")], f"Labels on decisions, by source ({new:,} new)"
    )
    print_rows([(slot, f"{count:,}") for slot, count in counts.items()], "Examples to train on")
    for name, regret in regrets.items():
        _print_regret(_TITLES[name], regret)
    click.echo(
        "`scrimp retrain` says whether training is worth it."
        if examples
        else "Nothing to learn from yet. Use `scrimp run AGENT`, or import with `scrimp learn --transcripts`."
    )


def _regrets(learning: Learning) -> dict[str, Regret]:
    applied, observed = (
        regret_of(
            [one for own in learning.settled if own.decision.outcome == outcome for one in own.examples]
        )
        for outcome in (Outcome.APPLIED, Outcome.OBSERVED)
    )
    return {
        "applied": as_booked(applied, learning.store.ledger.tallies(learning.user).total()),
        "observed": observed,
        "transcripts": regret_of([one for one in learning.examples() if one.decision is None]),
    }


def _print_regret(title: str, regret: Regret) -> None:
    if not regret.withheld:
        return
    saved, paid = regret.saved_usd, regret.paid_back_usd
    rows = [
        ("texts and tools withheld", f"{regret.withheld:,}"),
        ("needed after all", f"{regret.needed:,}"),
        *[("with no known price", f"{regret.unpriced:,}")] * bool(regret.unpriced),
        ("saved", dollars(saved)),
        ("paid back", dollars(paid)),
        ("net", dollars(None if saved is None or paid is None else saved - paid)),
    ]
    print_rows(rows, title)
