"""Delete what is old, and nothing that a conversation still in use depends on.

Pins go by conversation, never by their own age: a thread replays its first pin for as long as it
lives, and a fork replays those of the thread that it came from.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Column, ColumnElement, Connection, Select, Table, and_, func, select

from scrimp.core.exchanges import Exchange
from scrimp.store import schema
from scrimp.store.bodies import chunks_under
from scrimp.store.errors import StoreError
from scrimp.store.pins import decode_pin
from scrimp.store.store import Store
from scrimp.store.tallies import LONGEST_DAY
from scrimp.store.vault import Vault

_KEYS_PER_QUERY = 500


@dataclass
class Purged:
    """What went, or in a dry run would go."""

    conversations: int = 0
    edited_conversations: int = 0  # of those; resumed, they would be sent differently
    originals: int = 0
    original_bytes: int = 0
    rows: Counter[str] = field(default_factory=Counter)  # by table
    kept_in_use: int = 0  # conversations that began before the cutoff
    kept_for_proxy: int = 0  # idle ones, which a running proxy may hold in memory
    unclaimed_originals: int = 0  # old ones that no pin of this store names; another store's may

    def __add__(self, other: Purged) -> Purged:
        return Purged(**{name: amount + getattr(other, name) for name, amount in vars(self).items()})


def purge(store: Store, user: str, before: float, *, proxy_since: float | None, dry_run: bool) -> Purged:
    """`proxy_since` is when this home's running proxy started. Interrupted, it can be run again."""
    database, purged = store.database, Purged()
    with database.read() if dry_run else database.write(durable=True) as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA secure_delete=ON")
        elif not dry_run:  # else a new body could come to rest on a chunk that is about to go
            connection.exec_driver_sql("LOCK TABLE chunks")
        sweep = _Sweep(connection, user, purged, dry_run)
        idle = sweep.find_idle(before, min(before, proxy_since or before))
        sweep.originals(store.vault, idle)  # before the pins, which are the only way to find them
        sweep.bodies(before)  # before the exchanges, which say how old they are
        sweep.conversations(idle)
        sweep.records(before)
    if not dry_run and database.is_sqlite:
        with suppress(StoreError), database.read() as connection:  # the rows are gone either way
            if proxy_since is None:  # it would hold up a proxy's writes
                connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return purged


class _Idle(NamedTuple):
    since: float
    threads: dict[str, str]  # each with its family
    families_in_use: set[str]


@dataclass
class _Sweep:
    connection: Connection
    user: str
    purged: Purged
    dry_run: bool

    def find_idle(self, before: float, since: float) -> _Idle:
        family_of, times = self._families(), defaultdict[str, list[float]](list)
        for table in (schema.pins, schema.exchanges):
            spans = select(table.c.thread, func.min(table.c.at), func.max(table.c.at))
            spans = spans.where(table.c.user == self.user).group_by(table.c.thread)
            for thread, *span in self.connection.execute(spans):
                times[family_of.setdefault(thread, thread)] += span
        idle = {family for family, seen in times.items() if max(seen) < since}
        self.purged.conversations = len(idle)
        self.purged.kept_for_proxy = sum(since <= max(seen) < before for seen in times.values())
        self.purged.kept_in_use = sum(min(seen) < before <= max(seen) for seen in times.values())
        threads = {thread: family for thread, family in family_of.items() if family in idle}
        return _Idle(since, threads, times.keys() - idle)

    def originals(self, vault: Vault, idle: _Idle) -> None:
        """Equal texts share one original, across pins, stubs and conversations."""
        released, needed, edited = set[str](), set[str](), set[str]()
        for thread, stored in self._rows(schema.pins, "thread", "pin"):
            pin, family = decode_pin(stored), idle.threads.get(thread)
            (needed if family is None else released).update([pin.ref, *(stub.ref for stub in pin.stubs)])
            if family is not None and pin.edits:
                edited.add(family)
        self.purged.edited_conversations = len(edited)
        for ref, size in vault.untouched_since(self.user, idle.since):
            if ref in released and ref not in needed:
                self.purged.originals += 1
                self.purged.original_bytes += size
                if not self.dry_run:
                    vault.remove(self.user, ref, idle.since)
            elif ref not in needed:
                self.purged.unclaimed_originals += 1

    def bodies(self, before: float) -> None:
        bodies, exchanges = schema.bodies, schema.exchanges
        is_old = bodies.c.exchange.in_(self._ids(exchanges, exchanges.c.at < before))
        kept = self._rows(bodies, "received", "sent", where=~is_old)
        in_use = chunks_under(self.connection, self.user, {bytes(root) for roots in kept for root in roots})
        self._delete_each(
            schema.chunks.c.key, {bytes(key) for (key,) in self._rows(schema.chunks, "key")} - in_use
        )
        self._delete(bodies, is_old)

    def conversations(self, idle: _Idle) -> None:
        runs, held = schema.runs, schema.continuations
        in_use = {
            run for thread, run in self._rows(schema.exchanges, "thread", "run") if thread not in idle.threads
        }
        self._delete_each(
            runs.c.id, {run for (run,) in self._rows(runs, "id", where=runs.c.at < idle.since)} - in_use
        )
        anchors = {
            anchor for (anchor,) in self._rows(held, "thread") if anchor[:12] not in idle.families_in_use
        }
        self._delete_each(held.c.thread, anchors, held.c.at < idle.since)
        for table in (schema.pins, schema.arms, schema.exchanges):
            self._delete_each(table.c.thread, idle.threads)

    def records(self, before: float) -> None:
        """A decision stays while it has newer feedback, and a day's sums until the whole day is old."""
        decisions, feedback = schema.decisions, schema.feedback
        judged = select(feedback.c.decision).where(feedback.c.user == self.user, feedback.c.at >= before)
        self._delete(decisions, decisions.c.at < before, decisions.c.id.not_in(judged))
        self._delete(feedback, feedback.c.at < before)
        for table in (schema.signs, schema.examples, schema.handovers, schema.pauses):
            self._delete(table, table.c.at < before)
        today = time.time() - LONGEST_DAY  # a purge must not lift the day's cap on refreshes
        self._delete(schema.reservations, schema.reservations.c.at < min(before, today))
        self._delete(schema.tallies, schema.tallies.c.day <= before - LONGEST_DAY)
        self._delete(schema.tool_uses, schema.tool_uses.c.day < int(before // 86400))

    def _families(self) -> dict[str, str]:
        rows = schema.exchanges.c
        names_one = ~rows.exchange.contains('"family":""')
        one_each = select(func.max(rows.id)).where(rows.user == self.user, names_one).group_by(rows.thread)
        stored = self._rows(schema.exchanges, "exchange", where=rows.id.in_(one_each))
        found = (msgspec.json.decode(text, type=Exchange) for (text,) in stored)
        return {exchange.thread: exchange.family or exchange.thread for exchange in found}

    def _ids(self, table: Table, where: ColumnElement[bool]) -> Select[Any]:
        return select(table.c.id).where(table.c.user == self.user, where)

    def _rows(self, table: Table, *names: str, where: ColumnElement[bool] | None = None) -> Iterator[Any]:
        query = select(*(table.c[name] for name in names)).where(table.c.user == self.user)
        yield from self.connection.execute(query if where is None else query.where(where))

    def _delete_each(self, column: Column[Any], values: Collection[Any], *also: ColumnElement[bool]) -> None:
        ordered = sorted(values)
        for start in range(0, len(ordered), _KEYS_PER_QUERY):
            self._delete(column.table, column.in_(ordered[start : start + _KEYS_PER_QUERY]), *also)

    def _delete(self, table: Table, *conditions: ColumnElement[bool]) -> None:
        where = and_(table.c.user == self.user, *conditions)
        if self.dry_run:
            count = self.connection.scalar(select(func.count()).select_from(table).where(where)) or 0
        else:
            count = self.connection.execute(table.delete().where(where)).rowcount
        self.purged.rows += Counter({table.name: count})
