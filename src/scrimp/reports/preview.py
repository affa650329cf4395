"""What the engine would keep of one request if none of it had been sent, what it would cut, and why."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from enum import StrEnum

from msgspec import Struct

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation
from scrimp.core.decisions import Decision, Origin, Outcome
from scrimp.core.errors import ScrimpError
from scrimp.core.exchanges import RequestKind
from scrimp.core.features import Feature, Recovery, parse_features
from scrimp.core.pins import Pin
from scrimp.core.references import ref_from_hash
from scrimp.core.runs import LOCAL_USER, PREVIEW_AGENT, Run
from scrimp.core.secrets import without_secrets
from scrimp.core.text import digest, sanitize, to_bytes
from scrimp.engine import pins, steps
from scrimp.engine.context import FindFiles, RequestContext, edits_by_number
from scrimp.engine.costs import TokenCosts
from scrimp.engine.history import History, ResultEntry
from scrimp.engine.planner import Option, Proposal, Reason, best_option, choose, most_saved, next_to_go
from scrimp.engine.slot import EngineDeps
from scrimp.providers import cache_marks
from scrimp.providers.dialect import Dialect, as_dict
from scrimp.providers.json_spans import NotJsonError, WrongShapeError, to_json
from scrimp.providers.parser import RequestParser
from scrimp.providers.registry import guess_dialect
from scrimp.store import open_store

# The others act on what was sent before, and here nothing was.
_FEATURES = frozenset({Feature.CODEC, Feature.DEEP, Feature.TOOL_GATE, Feature.CONTEXT, Feature.EFFORT})
_TASK_MODEL = "claude-sonnet-5-6"
_MAX_SUBJECT_LENGTH = 36
_ITS_PRICE = "the cost of carrying it"


class Fate(StrEnum):
    KEPT = "kept"
    CUT = "cut"
    ADDED = "added"
    LEFT_OUT = "left out"  # it was to be added


class Item(Struct, kw_only=True):
    name: str
    feature: Feature
    verdict: Fate
    choice: str
    reason: Reason
    tokens_before: int
    tokens_after: int
    expected_usd: float | None  # saved by the choice, net of its risk
    beaten_by: str = ""
    ref: str = ""


class Compiled(Struct, kw_only=True):
    """Tokens are estimated."""

    model: str
    budget: int | None
    fits: bool
    protected_tokens: int
    tokens_before: int
    tokens_after: int
    expected_usd: float | None
    items: list[Item]


def compile_request(deps: EngineDeps, body: bytes, budget: int | None, find_files: FindFiles) -> Compiled:
    """Keeps the original of each cut, and a record of it, so that `expand` and `show` resolve its pointer."""
    context = preview_context(deps, body, find_files, is_deep=budget is not None)
    proposals, before = proposals_for(deps, context), context.costs.prompt_tokens
    plan = choose(proposals, None if budget is None else before - budget)
    choices = plan.choices if plan.fits else [None] * len(proposals)
    items, decisions, originals = [], [], {}
    for at, (proposal, option) in enumerate(zip(proposals, choices, strict=True)):
        item = _item(context, proposal, option, plan.fits)
        if item.reason is Reason.FITS_BUDGET:
            rival = next_to_go(proposals, choices, apart_from=at)
            item.beaten_by = "the protected set" if rival is None else _name(proposals[rival])
        if item.verdict is not Fate.KEPT:
            item.ref, originals[item.ref] = _original(option or best_option(proposal))
            decisions.append(_decision(context, proposal, option, item))
        items.append(item)
    if decisions:
        _record(deps, context, decisions, originals)
    return Compiled(
        model=sanitize(context.conversation.preamble.model),
        budget=budget,
        fits=plan.fits,
        protected_tokens=before - most_saved(proposals),
        tokens_before=before,
        tokens_after=before - sum(option.saved_tokens for option in choices if option),
        expected_usd=_dollars(context, sum(option.value for option in choices if option)),
        items=items,
    )


def request_for(task: str) -> bytes:
    return to_json({"model": _TASK_MODEL, "messages": [{"role": "user", "content": task}]})


def preview_context(
    deps: EngineDeps, body: bytes, find_files: FindFiles = lambda context: (), *, is_deep: bool = False
) -> RequestContext:
    """Return the context of a request in which everything is new. No pin is read."""
    dialect, conversation = _read(body)
    history, client, now = History(b""), Client(PREVIEW_AGENT), time.time()
    history.extend(conversation.messages)
    model, tokens, settings = conversation.preamble.model, conversation.tokens, deps.settings
    rates = deps.prices.rates(model, now, tokens)
    applied = (
        _FEATURES
        if is_deep or Feature.DEEP in parse_features(settings.apply or ())
        else _FEATURES - {Feature.DEEP}
    )
    is_new_turn = steps.kind_of(conversation, client) is RequestKind.TURN
    return RequestContext(
        origin=Origin(user=LOCAL_USER, agent=PREVIEW_AGENT, thread=secrets.token_hex(6), at=now),
        history=history,
        client=client,
        run=Run(agent=PREVIEW_AGENT, apply=applied, codec=settings.codec),
        settings=settings,
        applied=applied,
        recovery=RecoveryMethod(Recovery.NONE if settings.recovery is Recovery.NONE else Recovery.SHELL),
        costs=TokenCosts.of(rates, cache_marks.asks_for_long(conversation), tokens, is_subagent=False),
        new_entries=list(history.unpinned),
        edits_by_number=edits_by_number(conversation, client),
        keeps_history=not conversation.preamble.provider_may_drop_history,
        find_files=find_files,
        conversation=conversation,
        dialect=dialect,
        kind=RequestKind.TURN if is_new_turn else RequestKind.CONTINUATION,
        profile=deps.profile_of(model),
    )


def proposals_for(deps: EngineDeps, context: RequestContext) -> list[Proposal]:
    """Collect the proposals with every edit built, so that a plan's count of tokens is exact."""
    offered = steps.collect_proposals([slot for slot in deps.slots if slot.feature in _FEATURES], context)
    return [replace(one, options=list(filter(None, map(_built, one.options)))) for one in offered]


def _built(option: Option) -> Option | None:
    edit = option.build_edit()
    return replace(option, saved_tokens=edit.saved_tokens, build_edit=lambda: edit) if edit else None


def _read(body: bytes) -> tuple[Dialect, Conversation]:
    try:
        request = json.loads(body)
        dialect = guess_dialect(as_dict(request))
        return dialect, RequestParser().read(dialect, "", body)
    except (ValueError, RecursionError, NotJsonError) as error:
        raise ScrimpError(f"the request is not JSON ({error}); save the body of one request") from error
    except WrongShapeError as error:
        raise ScrimpError(
            f"the JSON is no request to a model ({error}); save the body of one request"
        ) from error


def _item(context: RequestContext, proposal: Proposal, option: Option | None, fits: bool) -> Item:
    before, unforced = _tokens(context, proposal), best_option(proposal)
    if not fits and proposal.options:
        verdict, reason = Fate.KEPT, Reason.TOO_LARGE
    elif option:
        verdict = Fate.CUT if option.saved_tokens > 0 else Fate.ADDED
        reason = Reason.PAYS if option is unforced else Reason.FITS_BUDGET
    elif unforced:
        verdict, reason = Fate.LEFT_OUT, Reason.FITS_BUDGET
    else:
        verdict, reason = Fate.KEPT, Reason.DOES_NOT_PAY if proposal.options else proposal.reason
    return Item(
        name=_name(proposal),
        feature=proposal.feature,
        verdict=verdict,
        choice=option.name if option else "leave",
        reason=reason,
        tokens_before=before,
        tokens_after=before - (option.saved_tokens if option else 0),
        expected_usd=_dollars(context, option.value if option else 0),
        beaten_by=_ITS_PRICE if verdict is Fate.CUT else "",
    )


def _tokens(context: RequestContext, proposal: Proposal) -> int:
    if isinstance(proposal.entry, ResultEntry):
        return proposal.entry.result.tokens
    tools = context.conversation.preamble.tools
    return tools.tokens if tools and proposal.feature is Feature.TOOL_GATE else 0


def _name(proposal: Proposal) -> str:
    if not isinstance(entry := proposal.entry, ResultEntry):
        names = {Feature.TOOL_GATE: "tool definitions", Feature.CONTEXT: "note of likely files"}
        return names.get(proposal.feature, proposal.feature.value)
    subject = " ".join(without_secrets(next(iter((*entry.intent.commands, *entry.intent.paths)), "")).split())
    if len(subject) > _MAX_SUBJECT_LENGTH:
        subject = (
            f"{subject[:_MAX_SUBJECT_LENGTH]}..."
            if entry.intent.commands
            else f"...{subject[-_MAX_SUBJECT_LENGTH:]}"
        )
    return sanitize(
        f"message {entry.index + 1}: {entry.call.name if entry.call else 'result'} {subject}".rstrip()
    )


def _dollars(context: RequestContext, amount: float) -> float | None:
    return round(amount, 6) if context.costs.is_priced else None


def _original(option: Option | None) -> tuple[str, str]:
    """Its ref and text. An edit with no text of its own, such as a change of effort, is kept as its name."""
    edit = option.build_edit() if option else None
    if not option or not edit:
        return "", ""
    ref = edit.subject or ref_from_hash(to_bytes(option.name))
    return ref, edit.originals.get(ref, option.name)


def _record(
    deps: EngineDeps, context: RequestContext, decisions: Sequence[Decision], originals: Mapping[str, str]
) -> None:
    """`purge` finds an original by its pin. These have keys that no request can have."""
    holders = {
        digest(context.origin.thread, one.subject): Pin(ref=one.subject) for one in decisions if one.subject
    }
    with closing(open_store(deps.store.home, deps.settings.store)) as store:  # the engine's own only reads
        for ref in filter(None, originals):
            store.vault.put(LOCAL_USER, ref, originals[ref])
        store.pins.commit(context.origin, holders, decisions)


def _decision(context: RequestContext, proposal: Proposal, option: Option | None, item: Item) -> Decision:
    """Give it its own kind, and no dollars or predictions, so that no saving or training counts it."""
    made = pins.decision_on(proposal, option, option.build_edit() if option else None, context)
    return replace(
        made,
        kind=PREVIEW_AGENT,
        choice=f"{item.feature}: {item.choice}",
        outcome=Outcome.OBSERVED,
        reason=item.reason,
        subject=item.ref,
        expected_usd=None,
        predictions=(),
        thread="",
    )
