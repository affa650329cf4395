"""Ask the slots, let the compiler choose, and make the choice durable before anything is sent."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scrimp.codecs.reading import unwrap
from scrimp.core.decisions import Decision, Outcome
from scrimp.core.exchanges import Exchange, Fault
from scrimp.core.pins import LEAVE_ALONE, Pin
from scrimp.core.references import ref_from_hash
from scrimp.core.text import to_bytes
from scrimp.engine.context import RequestContext
from scrimp.engine.history import Entry, History, ResultEntry
from scrimp.engine.planner import Edit, Option, Proposal, Reason, choose
from scrimp.engine.request import PinsUnreadableError
from scrimp.engine.slot import Slot
from scrimp.store.errors import StoreError
from scrimp.store.pins import refuses_all_writes
from scrimp.store.store import Store

log = logging.getLogger(__name__)

_FAULTS = (Reason.DEADLINE, Reason.CODEC_FAILED, Reason.CODEC_SWITCHED_OFF, Reason.SLOT_FAILED)


@dataclass(slots=True)
class Draft:
    """What one request's decisions come to."""

    fields: dict[bytes, dict[str, Any]] = field(default_factory=dict)  # of each pin
    originals: dict[str, str] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)

    def pins_for(self, entries: Sequence[Entry]) -> dict[bytes, Pin]:
        keys = (entry.key for entry in entries)
        return {key: Pin(**self.fields[key]) if self.fields.get(key) else LEAVE_ALONE for key in keys}


def gather(slots: Sequence[Slot], context: RequestContext) -> list[Proposal]:
    """A slot sees what those before it have offered, so that it does not undo their work."""
    for slot in slots if context.new_entries else ():
        try:
            context.offered.extend(list(slot.propose(context)))
        except Exception as error:  # noqa: BLE001 - fail open
            log.warning(
                "slot %s failed: %s", slot.feature, type(error).__name__
            )  # its message may quote text
            context.offered.append(Proposal(slot.feature, context.new_entries[-1], reason=Reason.SLOT_FAILED))
    return list(context.offered)


def decide(
    slots: Sequence[Slot], context: RequestContext, exchange: Exchange, budget: int | None = None
) -> Draft:
    proposals = gather(slots, context)
    plan = choose(proposals, None if budget is None else context.costs.prompt_tokens - budget)
    draft = Draft()
    for proposal, option in zip(proposals, plan.choices, strict=True):
        edit = option.build_edit() if option else None
        _enter(draft, proposal, edit, _is_applied(proposal, context))
        draft.decisions.append(record(proposal, option, edit, context, exchange))
    if context.history.unpinned and context.is_bound and not context.history.is_bound:
        draft.fields.setdefault(context.history.unpinned[-1].key, {})["is_bound"] = True
    return draft


def load_pins(store: Store, user: str, history: History, exchange: Exchange) -> bool:
    """False where the store is away, but this home has never edited anything."""
    if not history.unpinned:
        return True
    known = len(history.edited)
    try:
        history.adopt(store.pins.for_thread(user, exchange.thread, [entry.key for entry in history.unpinned]))
    except StoreError as error:
        exchange.fault = Fault.STORE_UNAVAILABLE
        if store.vault.was_ever_used:
            raise PinsUnreadableError(f"{error}; nothing was sent, so try again") from error
        log.warning("relaying untouched: %s", error)
        return False
    try:
        for entry in history.edited[known:]:
            _restore_original(store, user, entry)
    except StoreError as error:
        log.warning("a lost original cannot be put back: %s", error)
    return True


def _restore_original(store: Store, user: str, entry: ResultEntry) -> None:
    """A purge that was cut short, or a power cut, can leave a pin without it. The client still has it."""
    for ref in (held.ref for held in (entry.pin, entry.stub) if held and held.ref):
        if not store.vault.has(user, ref):
            text = unwrap(entry.result.text).text
            if ref_from_hash(to_bytes(text)) == ref:
                store.vault.put(user, ref, text)


def settle(store: Store, user: str, history: History, exchange: Exchange, draft: Draft) -> None:
    """Pins every place that has no pin yet, and adopts what the store then holds."""
    pins = draft.pins_for(history.unpinned)
    try:
        if any(pin.edits for pin in pins.values()):
            store.vault.mark_used()
        for ref, text in draft.originals.items():
            store.vault.put(user, ref, text)
        if pins or draft.decisions:
            history.adopt(store.pins.settle(user, exchange, pins, draft.decisions))
    except StoreError as error:
        log.warning("no new edit: %s", error)
        exchange.fault = Fault.STORE_UNAVAILABLE
        if store.database.is_sqlite or not _pin_unedited(store, user, history, exchange):
            load_pins(store, user, history, exchange)  # the write may have landed all the same


def _pin_unedited(store: Store, user: str, history: History, exchange: Exchange) -> bool:
    """Pin "leave alone", or learn what holds instead. False where no pin can be on its way.

    A server may finish a commit after its client has gone. A read would miss that; an insert waits for it.
    """
    try:
        history.adopt(store.pins.settle(user, exchange, Draft().pins_for(history.unpinned), ()))
    except StoreError as error:
        if refuses_all_writes(error) or not store.vault.was_ever_used:
            return False
        raise PinsUnreadableError(f"{error}; nothing was sent, so try again") from error
    return True


def withdraw(store: Store, user: str, exchange: Exchange, edits: Mapping[bytes, Pin]) -> None:
    """Pin "leave alone" where the provider refused these edits, and record that."""
    made = [
        Decision(
            kind=feature,
            choice="leave",
            outcome=Outcome.FELL_BACK,
            reason=Fault.EDIT_REFUSED,
            decider="provider",
            agent=exchange.agent,
            thread=exchange.thread,
            subject=key.hex(),
        )
        for key, pin in edits.items()
        for feature in pin.saved
    ]
    try:
        store.pins.withdraw(user, exchange, {key: pin.without_edit() for key, pin in edits.items()}, made)
    except StoreError as error:
        exchange.fault = Fault.STORE_UNAVAILABLE
        raise PinsUnreadableError(f"{error}; a refused edit could not be withdrawn, so try again") from error


def _is_applied(proposal: Proposal, context: RequestContext) -> bool:
    return proposal.is_required or proposal.feature in context.applied


def _enter(draft: Draft, proposal: Proposal, edit: Edit | None, is_applied: bool) -> None:
    fields = draft.fields.setdefault(proposal.entry.key, {})
    fields.update(proposal.facts)
    if edit:
        fields.update(edit.fields if is_applied else edit.observed_fields)
        fields.setdefault("saved" if is_applied else "potential", {})[proposal.feature.value] = (
            edit.saved_tokens
        )
        if is_applied:
            draft.originals.update(edit.originals)


def record(
    proposal: Proposal, option: Option | None, edit: Edit | None, context: RequestContext, exchange: Exchange
) -> Decision:
    if option and edit:
        outcome = Outcome.APPLIED if _is_applied(proposal, context) else Outcome.OBSERVED
        reason = (
            Reason.OWED if proposal.is_required else Reason.PAYS if option.value > 0 else Reason.FITS_BUDGET
        )
    else:
        reason = (
            Reason.NOT_SMALLER if option else Reason.DOES_NOT_PAY if proposal.options else proposal.reason
        )
        outcome = Outcome.FELL_BACK if reason in _FAULTS else Outcome.DECLINED
    taken = option if edit else None
    pointer = edit.subject if edit and outcome is Outcome.APPLIED else ""
    return Decision(
        kind=proposal.feature.value,
        choice=taken.name if taken else "leave",
        outcome=outcome,
        reason=reason,
        decider=proposal.decider,
        version=proposal.version,
        agent=exchange.agent,
        thread=exchange.thread,
        turn=len(context.history.turns),
        subject=pointer or proposal.entry.key.hex(),
        features={"message": proposal.entry.index, "saved_tokens": edit.saved_tokens if edit else 0}
        | dict(taken.features if taken else {}),
        options={one.name: round(one.value, 6) for one in proposal.options},
        confidence=1 - taken.risk if taken else None,
        expected_usd=taken.value if taken and context.costs.is_priced else None,
        latency_ms=round(proposal.latency_ms, 3),
        bets=taken.bets if taken else (),
    )
