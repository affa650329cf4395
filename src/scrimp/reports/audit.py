"""Spend from transcripts: each provider call once, however many files repeat it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from scrimp import __version__
from scrimp.core.exchanges import Exchange, Metering
from scrimp.core.home import write_private
from scrimp.pricing.book import PriceBook
from scrimp.reports.transcripts.events import Call
from scrimp.reports.transcripts.log import UNKNOWN_FORMAT, Log, Reading

MEMORY_FILE = "audit.cache"
Progress = Callable[[int, int], None]


class Summary(msgspec.Struct):
    """All that is remembered of a log. It holds none of its text."""

    path: bytes
    stamp: str
    agent: str
    project: str
    calls: list[Call]
    skipped: int
    problem: str
    replayed_with: str = ""  # a digest of all else that the replay depends on
    replayed: list[Exchange] = []  # each under its call's key


class _Remembered(msgspec.Struct):
    version: str
    summaries: dict[str, Summary]


class Memory:
    """What earlier audits read, so that only changed files are read again."""

    def __init__(self, home: Path) -> None:
        self._file = home / MEMORY_FILE
        try:
            kept = msgspec.msgpack.decode(self._file.read_bytes(), type=_Remembered)
        except (OSError, ValueError):
            kept = _Remembered("", {})
        self._summaries = kept.summaries if kept.version == __version__ else {}

    def summary(self, log: Log) -> Summary:
        known = self._summaries.get(log.name)
        # A file that could not be opened may be readable by now.
        if not known or known.stamp != log.stamp or known.problem not in ("", UNKNOWN_FORMAT):
            known = self._summaries[log.name] = _summarise(log)
        return known

    def save(self) -> None:
        alive = {
            name: kept for name, kept in self._summaries.items() if Path(os.fsdecode(kept.path)).exists()
        }
        write_private(self._file, msgspec.msgpack.encode(_Remembered(__version__, alive)))


def distinct_calls(summaries: Sequence[Summary]) -> list[list[Call]]:
    """For each summary, the calls that it is the first to state in full."""
    best: defaultdict[str, dict[str, tuple[int, Call]]] = defaultdict(dict)
    for index, summary in enumerate(summaries):
        for call in summary.calls:
            rival = best[call.key].get(call.origin)
            if rival is None or _rank(call) > _rank(rival[1]):
                best[call.key][call.origin] = (index, call)
    owned: list[list[Call]] = [[] for _ in summaries]
    while best:
        _, by_origin = best.popitem()
        if len(by_origin) > 1:
            by_origin.pop("", None)  # a copy of one whose origin is known
        for index, call in by_origin.values():
            owned[index].append(call)
    return owned


def exchanges_of(summary: Summary, calls: Iterable[Call], prices: PriceBook) -> Iterator[Exchange]:
    for call in calls:
        rates = prices.rates(call.model, call.at, call.usage.prompt, call.tier)
        yield Exchange(
            id=call.key,
            at=call.at,
            agent=summary.agent,
            dialect="",
            project=summary.project,
            model=call.model,
            metering=Metering.COMPLETE,
            usage=call.usage,
            cost_usd=rates.cost(call.usage) if rates else None,
        )


def _summarise(log: Log) -> Summary:
    reading = Reading(log)
    calls: dict[tuple[str, str], Call] = {}
    for call in reading.events():
        if isinstance(call, Call) and _size(call):
            earlier = calls.setdefault((call.key, call.origin), call)
            if _size(call) > _size(earlier):
                earlier.usage, earlier.tier = call.usage, call.tier
    found = (reading.agent, reading.project, list(calls.values()), reading.skipped, reading.problem)
    return Summary(os.fsencode(log.path), log.stamp, *found)


def _size(call: Call) -> int:
    return call.usage.prompt + call.usage.output


def _rank(call: Call) -> tuple[int, bool, float]:
    """Counts only grow as a reply streams, and a copy is never older than its original."""
    return _size(call), call.has_reply, -call.at
