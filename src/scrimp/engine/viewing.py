"""Place a request in its thread, and work out what the slots and the books need to know of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation
from scrimp.core.exchanges import Arm, Miss, RequestKind, Source
from scrimp.core.features import Feature
from scrimp.core.pins import Pin
from scrimp.core.runs import Run
from scrimp.core.text import digest
from scrimp.engine import cache
from scrimp.engine.accounting import SavingsBasis, Tokens
from scrimp.engine.cache import CacheState, Suspect
from scrimp.engine.context import RequestContext
from scrimp.engine.history import Entry, History, ResultEntry, ServerSideHistory
from scrimp.engine.slot import Changes
from scrimp.engine.threads import Thread
from scrimp.features.compact import entries
from scrimp.providers import caching

_AGENTS_WITH_TOOLS = ("claude", "opencode", "omp", "gemini")
_SUMMARY_REQUEST = "CRITICAL: Respond with TEXT ONLY"  # Claude Code's own compaction


def kind_of(conversation: Conversation, client: Client) -> RequestKind:
    latest = conversation.messages[conversation.answered :]
    tools = conversation.preamble.tools
    is_side_call = (
        client.agent in _AGENTS_WITH_TOOLS and not (tools and tools.value) and not conversation.answered
    )
    is_summary = any(text.startswith(_SUMMARY_REQUEST) for message in latest for text in message.texts)
    if client.is_auxiliary or is_side_call or is_summary:
        return RequestKind.AUXILIARY
    has_results = any(message.results for message in latest)
    is_turn = not has_results and any(message.key_text for message in latest)
    return RequestKind.TURN if is_turn else RequestKind.CONTINUATION


def arm_of(thread: str, run: Run) -> Arm | None:
    """Drawn from the thread's id, so that it holds across restarts and workers."""
    if not run.holdout or not run.apply:
        return None
    draw = int.from_bytes(digest("holdout", thread)[:6], "big") / 2**48
    return Arm.HELD_OUT if draw < run.holdout else Arm.EDITED


def follow(thread: Thread, conversation: Conversation, held: ServerSideHistory | None) -> tuple[History, int]:
    """The thread's history up to this request, and how many messages it shares with the last."""
    history = thread.history
    shared = history.shares_with(conversation.messages) if history else conversation.answered
    if held is not None or history is None or shared < len(history.messages):
        history = History(thread.anchor, held)
    thread.history = history
    history.extend(conversation.messages)
    return history, len(conversation.messages) if held else shared


def fresh_places(history: History, conversation: Conversation, sent: Container[bytes]) -> list[Entry]:
    return [
        entry for entry in history.unpinned if entry.index >= conversation.answered and entry.key not in sent
    ]


def first_bypassed(context: RequestContext, sent: Container[bytes]) -> Entry | None:
    """The first place after an edit that the model has answered, though it never came through scrimp."""
    history, answered = context.history, context.conversation.answered
    unseen = [entry for entry in history.unpinned if entry.index < answered and entry.key not in sent]
    edits = [one.index for one in history.entries_from(0) if one.pin and one.pin.edits] if unseen else []
    return next((entry for entry in unseen if edits and entry.index > min(edits)), None)


def new_edits(context: RequestContext, accepted: Container[bytes]) -> dict[bytes, Pin]:
    """The pinned edits that the model has not answered yet, whichever attempt decided them."""
    latest = context.history.entries_from(context.conversation.answered)
    return {one.key: one.pin for one in latest if one.pin and one.pin.edits and one.key not in accepted}


def sent_as(context: RequestContext, at: float, changes: Changes) -> CacheState:
    conversation = context.conversation
    tools, system = cache.fingerprints(conversation.preamble)
    is_long = changes.lifetime == caching.LONG if changes.lifetime else caching.asks_for_long(conversation)
    lifetime = caching.lifetime(context.dialect, context.profile.takes_cache_options, is_long)
    return CacheState(
        at=at,
        model=context.profile.name,
        effort=conversation.preamble.effort,
        tools=tools,
        system=system,
        messages=len(conversation.messages),
        lifetime=lifetime,
        anchor=changes.anchor,
        entries=() if context.is_bound else entries.left_by(context, changes, lifetime),
        is_lifetime_sure=caching.needs_marks(context.dialect),
        is_marked=not caching.needs_marks(context.dialect)
        or bool(changes.added_marks or context.client_marks),
    )


def sources_of(context: RequestContext) -> dict[str, int]:
    preamble, sources = context.conversation.preamble, Counter(context.history.sources)
    sources[Source.SYSTEM] += preamble.system.tokens if preamble.system else 0
    sources[Source.TOOLS] += (preamble.tools.tokens if preamble.tools else 0) - context.history.saved[
        Feature.TOOL_GATE
    ]
    return {str(source): tokens for source, tokens in sources.items() if tokens > 0}


def open_books(
    context: RequestContext, sent: CacheState, changes: Changes, prompt_tokens: int
) -> SavingsBasis:
    conversation, history, last = context.conversation, context.history, context.last
    latest = history.entries_from(conversation.answered)
    saved, potential = (
        Tokens(Counter({feature: count for feature, count in history.saved.items() if count})),
        Tokens(Counter(history.potential)),
    )
    for pin in (entry.pin for entry in latest if entry.pin):
        for tokens, own in ((saved, pin.saved), (potential, pin.potential)):
            # A stub replaces text that was sent before, so it saves a read even in its first request.
            new = {
                feature: count
                for feature, count in own.items()
                if feature != Feature.COMPACT and tokens.old[feature]
            }
            tokens.old.subtract(new)
            tokens.new.update(new)
            tokens.rewritten += pin.rewritten_tokens if Feature.COMPACT in own else 0
    recovered = [
        entry.pin.recovered_tokens if entry.pin else 0 for entry in latest if isinstance(entry, ResultEntry)
    ]
    unshared = sum(message.tokens for message in conversation.messages[context.shared_messages :])
    is_long = caching.asks_for_long(conversation)
    return SavingsBasis(
        sent=sent,
        last=last,
        suspect=cache.suspect(last, sent, context.shared_messages, saved.rewritten > 0)
        if last
        else Suspect(Miss.UNEXPLAINED),
        prompt_tokens=0 if conversation.preamble.previous_response else prompt_tokens,
        fixed_tokens=conversation.fixed_tokens,
        shared_tokens=max(0, prompt_tokens - unshared),
        saved=saved,
        potential=potential,
        newly_stubbed=sum(entry.pin.saved.get(Feature.COMPACT, 0) for entry in latest if entry.pin),
        recovered_old=history.recovered_tokens - sum(recovered),
        recovered_new=sum(recovered),
        recoveries=sum(map(bool, recovered)),
        is_only_recovery=bool(recovered) and all(recovered),
        added_marks=bool(changes.added_marks) and not context.client_marks,
        chose_lifetime=bool(changes.lifetime),
        client_asks_long=is_long,
        client_lifetime=caching.lifetime(context.dialect, context.profile.takes_cache_options, is_long),
    )
