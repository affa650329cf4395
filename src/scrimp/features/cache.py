"""The `cache` slot: mark the prefix for a client that sets no marks, where the provider needs them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from scrimp.core.exchanges import Miss, RequestKind
from scrimp.core.features import Feature
from scrimp.core.settings import Upstreams
from scrimp.engine.cache import fingerprints
from scrimp.engine.context import RequestContext
from scrimp.engine.planner import Proposal
from scrimp.engine.slot import Changes
from scrimp.providers import caching
from scrimp.providers.json_spans import Splice, set_field


class CacheSlot:
    """A write costs more than plain input, so only text that is likely to be read again is marked."""

    feature = Feature.CACHE

    def propose(self, context: RequestContext) -> Iterable[Proposal]:
        return ()  # marks are no part of the prefix, so there is nothing to pin

    def replay(self, context: RequestContext, changes: Changes) -> None:
        is_ours = self.feature in context.applied and context.kind is not RequestKind.AUXILIARY
        # A thread holds messages that we cannot see, and so marks that we cannot count.
        if not is_ours or not caching.needs_marks(context.dialect) or context.conversation.preamble.is_thread:
            return
        _ask_for_diagnosis(context, changes)
        if context.client_marks:
            return
        conversation, smallest = context.conversation, context.profile.smallest_cached
        lasting = _lasting_messages(context)
        if (
            (lasting or context.last)
            and conversation.fixed_tokens >= smallest
            and _is_preamble_stable(context)
        ):
            _add(changes, caching.mark_system(conversation))
        tokens = conversation.fixed_tokens + sum(one.tokens for one in conversation.messages[:lasting])
        if lasting and tokens >= smallest:
            # A second mark finds the last request's entry, however many blocks have been added since.
            for count in {lasting, min(lasting, context.last.messages if context.last else lasting)} - {0}:
                index = caching.nearest_markable(conversation, count - 1)
                if index is not None and index not in changes.marked_messages:
                    _add(changes, caching.mark_message(conversation, index))
                    changes.marked_messages.add(index)


def _lasting_messages(context: RequestContext) -> int:
    """An agent's loop sends everything again. Of another client, only what it has repeated already."""
    conversation, last = context.conversation, context.last
    if not _is_preamble_stable(context):
        return 0
    has_tools = bool(conversation.preamble.tools and conversation.preamble.tools.value)
    only_appends = context.shared_messages >= last.messages if last else has_tools
    return len(conversation.messages) if only_appends else context.shared_messages if last else 0


def _is_preamble_stable(context: RequestContext) -> bool:
    return context.last is None or (context.last.tools, context.last.system) == fingerprints(
        context.conversation.preamble
    )


def _add(changes: Changes, mark: Sequence[Splice]) -> None:
    changes.splices += mark
    changes.added_marks += bool(mark)


def _ask_for_diagnosis(context: RequestContext, changes: Changes) -> None:
    """After a miss that we could not explain. Only of the provider itself: a gateway may refuse it."""
    last, conversation = context.last, context.conversation
    is_direct = context.run.upstreams.anthropic == Upstreams().anthropic
    if (
        last
        and last.miss is Miss.UNEXPLAINED
        and last.reply_id
        and is_direct
        and "diagnostics" not in conversation.fields
    ):
        changes.splices.append(set_field(conversation, "diagnostics", {"previous_message_id": last.reply_id}))
