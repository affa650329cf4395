"""The decisions of each version of a model, counted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import func, or_, select

from scrimp.core.examples import LabelSource
from scrimp.store.database import Database
from scrimp.store.ledger import Period
from scrimp.store.schema import decisions, feedback

_ROWS = decisions.c
_KINDS = ("codec", "compact", "tool_gate", "route", "effort", "judge")


def counts_by_version(
    database: Database, users: Sequence[str], period: Period
) -> dict[tuple[str, str], Counter[str]]:
    """By kind and version: how many `decisions`, how many of each outcome, and how many of each label."""
    was_weighed = or_(_ROWS.confidence.is_not(None), _ROWS.reason == "does_not_pay")
    wanted = (
        _ROWS.user.in_(users),
        _ROWS.kind.in_(_KINDS),
        was_weighed,
        _ROWS.at >= period.since,
        _ROWS.at < period.until,
    )
    groups = (_ROWS.kind, _ROWS.version, _ROWS.outcome)
    outcomes = select(*groups, func.count()).where(*wanted).group_by(*groups).order_by(*groups)
    labels = select(_ROWS.id, _ROWS.kind, _ROWS.version, feedback.c.label).where(
        feedback.c.decision == _ROWS.id, *wanted
    )
    labels = labels.order_by(
        feedback.c.source == LabelSource.PERSON.value, feedback.c.id
    )  # the last one counts
    counts: dict[tuple[str, str], Counter[str]] = {}
    with database.read() as connection:
        for kind, version, outcome, count in connection.execute(outcomes):
            counts.setdefault((kind, version), Counter()).update({"decisions": count, outcome: count})
        for _, kind, version, label in {row.id: row for row in connection.execute(labels)}.values():
            counts.setdefault((kind, version), Counter())[label] += 1
    return counts
