"""The cache entries that a rewrite of the history could start from.

Where a provider needs marks, an entry exists only where a request set one, and only until it expires.
"""

from __future__ import annotations

from scrimp.core.exchanges import Miss
from scrimp.core.features import Feature
from scrimp.engine.cache import Entry
from scrimp.engine.context import View
from scrimp.engine.slot import Changes
from scrimp.providers import caching

_MOST_KEPT = 64


def starts(view: View) -> list[int]:
    """The messages that directly follow an entry in reach. Reaching one takes a mark of our own."""
    if not caching.needs_marks(view.dialect):
        return sorted({0, *(site.index for site in view.history.sites)})
    if not _has_spare_mark(view):
        return [0]
    return sorted({0, _after_last_batch(view), *(entry.message + 1 for entry in _live(view))})


def to_mark(view: View) -> int | None:
    """A new batch reads from the last entry before it. After that, the next batch needs one behind it."""
    if not view.history.batches or not _has_spare_mark(view):
        return None
    start = view.history.batches[-1].start if view.is_compacting else _after_last_batch(view)
    return start - 1 if start else None


def left_by(view: View, changes: Changes, lifetime: float) -> tuple[Entry, ...]:
    """Once this request has been answered."""
    conversation, entries = view.conversation, _live(view)
    for batch in view.history.batches[-1:]:
        if batch.decided_at >= conversation.answered:
            entries = [entry for entry in entries if entry.message < batch.start]
    end = len(conversation.messages) - 1
    if caching.marks_history(conversation, among_last=1) or end in changes.marked_messages:
        entries.append(Entry(end, view.at + lifetime))
    return tuple(entries[-_MOST_KEPT:])


def _after_last_batch(view: View) -> int:
    """Every request renews the entry there, and the pins say where it is, even after a restart."""
    earlier = (batch for batch in view.history.batches if batch.decided_at < view.conversation.answered)
    batches = [batch for batch in earlier if batch.was_sent or Feature.COMPACT not in view.applied]
    return batches[-1].last_stub + 1 if batches else 0


def _has_spare_mark(view: View) -> bool:
    """Where the client sets none, `cache` sets up to three."""
    return len(view.client_marks) < caching.MOST_MARKS if view.client_marks else Feature.CACHE in view.applied


def _live(view: View) -> list[Entry]:
    last = view.last
    if last is None or last.model != view.profile.name:
        return []
    # After a miss that we did not cause, nothing is known of what earlier requests left.
    entries = last.entries if last.miss in (None, Miss.COMPACTED) else last.entries[-1:]
    return [entry for entry in entries if entry.expires > view.at and entry.message < view.shared_messages]
