"""The cache entries that a rewrite of the history could start from.

Where a provider needs marks, an entry exists only where a request set one, and only until it expires.
"""

from __future__ import annotations

from scrimp.core.exchanges import Miss
from scrimp.core.features import Feature
from scrimp.engine.cache import CacheEntry
from scrimp.engine.context import RequestContext
from scrimp.engine.slot import Changes
from scrimp.providers import caching

_MAX_KEPT = 64


def starts(context: RequestContext) -> list[int]:
    """The messages that directly follow an entry in reach. Reaching one takes a mark of our own."""
    if not caching.needs_marks(context.dialect):
        return sorted({0, *(entry.index for entry in context.history.results)})
    if not _has_spare_mark(context):
        return [0]
    return sorted({0, _after_last_batch(context), *(cached.message + 1 for cached in _live(context))})


def to_mark(context: RequestContext) -> int | None:
    """A new batch reads from the last entry before it. After that, the next batch needs one behind it."""
    if not context.history.batches or not _has_spare_mark(context):
        return None
    start = context.history.batches[-1].start if context.is_compacting else _after_last_batch(context)
    return start - 1 if start else None


def left_by(context: RequestContext, changes: Changes, lifetime: float) -> tuple[CacheEntry, ...]:
    """Once this request has been answered."""
    conversation, entries = context.conversation, _live(context)
    for batch in context.history.batches[-1:]:
        if batch.decided_at >= conversation.answered:
            entries = [cached for cached in entries if cached.message < batch.start]
    end = len(conversation.messages) - 1
    if caching.marks_history(conversation, among_last=1) or end in changes.marked_messages:
        entries.append(CacheEntry(end, context.at + lifetime))
    return tuple(entries[-_MAX_KEPT:])


def _after_last_batch(context: RequestContext) -> int:
    """Every request renews the entry there, and the pins say where it is, even after a restart."""
    earlier = (batch for batch in context.history.batches if batch.decided_at < context.conversation.answered)
    batches = [batch for batch in earlier if batch.was_sent or Feature.COMPACT not in context.applied]
    return batches[-1].last_stub + 1 if batches else 0


def _has_spare_mark(context: RequestContext) -> bool:
    """Where the client sets none, `cache` sets up to three."""
    return (
        len(context.client_marks) < caching.MAX_MARKS
        if context.client_marks
        else Feature.CACHE in context.applied
    )


def _live(context: RequestContext) -> list[CacheEntry]:
    last = context.last
    if last is None or last.model != context.profile.name:
        return []
    # After a miss that we did not cause, nothing is known of what earlier requests left.
    entries = last.entries if last.miss in (None, Miss.COMPACTED) else last.entries[-1:]
    return [
        cached
        for cached in entries
        if cached.expires > context.at and cached.message < context.shared_messages
    ]
