"""The versions of each slot's model, side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from scrimp.core.decisions import Outcome
from scrimp.core.examples import Grade
from scrimp.reports.formats.document import Row, Section
from scrimp.reports.model import Version
from scrimp.reports.units import percent
from scrimp.store.ledger import Period
from scrimp.store.store import Store
from scrimp.store.versions import counts_by_version

_NOTE = "Each version met other traffic. `scrimp models --measure` scores them on the same decisions."


def versions_in(store: Store, users: Sequence[str], period: Period) -> list[Version]:
    return [
        Version(
            kind,
            name,
            of["decisions"],
            of[Outcome.APPLIED] + of[Outcome.OBSERVED],
            of[Grade.GOOD],
            of[Grade.BAD],
        )
        for (kind, name), of in counts_by_version(store.database, users, period).items()
    ]


def versions_section(versions: Sequence[Version]) -> Section:
    """Of the kinds that more than one version has decided."""
    kinds, rows = Counter(one.kind for one in versions), []
    for one in (one for one in versions if kinds[one.kind] > 1):
        name, labelled = f"{one.kind}, version {one.name}", one.good + one.bad
        rows.append(Row(f"{name}: acted on, of {one.decisions:,}", f"{one.acted:,}", is_name=True))
        if labelled:
            rows.append(
                Row(f"{name}: good, of {labelled:,} labelled", percent(one.good / labelled), is_name=True)
            )
    return Section("versions", "Decisions by version", rows, [_NOTE] if rows else [])
