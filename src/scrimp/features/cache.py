"""The `cache` slot: mark the prefix for a client that sets no marks, where the provider needs them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from scrimp.core.exchanges import Miss, RequestKind
from scrimp.core.features import Feature
from scrimp.core.settings.schema import Upstreams
from scrimp.engine.cache import fingerprints
from scrimp.engine.context import View
from scrimp.engine.planner import Proposal
from scrimp.engine.slot import Changes
from scrimp.providers import caching
from scrimp.providers.json_spans import Splice, set_field


class CacheSlot:
    """A write costs more than plain input, so only text that is likely to be read again is marked."""

    feature = Feature.CACHE

    def propose(self, view: View) -> Iterable[Proposal]:
        return ()  # marks are no part of the prefix, so there is nothing to pin

    def replay(self, view: View, changes: Changes) -> None:
        is_ours = self.feature in view.applied and view.kind is not RequestKind.AUXILIARY
        # A thread holds messages that we cannot see, and so marks that we cannot count.
        if not is_ours or not caching.needs_marks(view.dialect) or view.conversation.preamble.is_thread:
            return
        _ask_for_diagnosis(view, changes)
        if view.client_marks:
            return
        conversation, smallest = view.conversation, view.profile.smallest_cached
        lasting = _lasting_messages(view)
        if (lasting or view.last) and conversation.fixed_tokens >= smallest and _is_preamble_stable(view):
            _add(changes, caching.mark_system(conversation))
        tokens = conversation.fixed_tokens + sum(one.tokens for one in conversation.messages[:lasting])
        if lasting and tokens >= smallest:
            # A second mark finds the last request's entry, however many blocks have been added since.
            for count in {lasting, min(lasting, view.last.messages if view.last else lasting)} - {0}:
                index = caching.nearest_markable(conversation, count - 1)
                if index is not None and index not in changes.marked_messages:
                    _add(changes, caching.mark_message(conversation, index))
                    changes.marked_messages.add(index)


def _lasting_messages(view: View) -> int:
    """An agent's loop sends everything again. Of another client, only what it has repeated already."""
    conversation, last = view.conversation, view.last
    if not _is_preamble_stable(view):
        return 0
    has_tools = bool(conversation.preamble.tools and conversation.preamble.tools.value)
    only_appends = view.shared_messages >= last.messages if last else has_tools
    return len(conversation.messages) if only_appends else view.shared_messages if last else 0


def _is_preamble_stable(view: View) -> bool:
    return view.last is None or (view.last.tools, view.last.system) == fingerprints(
        view.conversation.preamble
    )


def _add(changes: Changes, mark: Sequence[Splice]) -> None:
    changes.splices += mark
    changes.added_marks += bool(mark)


def _ask_for_diagnosis(view: View, changes: Changes) -> None:
    """After a miss that we could not explain. Only of the provider itself: a gateway may refuse it."""
    last, conversation = view.last, view.conversation
    is_direct = view.run.upstreams.anthropic == Upstreams().anthropic
    if (
        last
        and last.miss is Miss.UNEXPLAINED
        and last.reply_id
        and is_direct
        and "diagnostics" not in conversation.fields
    ):
        changes.splices.append(set_field(conversation, "diagnostics", {"previous_message_id": last.reply_id}))
