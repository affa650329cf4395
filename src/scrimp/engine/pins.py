"""Ask the slots, let the compiler choose, and make the choice durable before anything is sent."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scrimp.codecs.frames import unwrap
from scrimp.core.decisions import Decision, Outcome
from scrimp.core.exchanges import Exchange, Fault
from scrimp.core.pins import LEAVE_ALONE, Pin
from scrimp.core.references import ref_from_hash
from scrimp.core.text import to_bytes
from scrimp.engine.context import View
from scrimp.engine.history import History, Place, Site
from scrimp.engine.planner import Edit, Option, Proposal, Reason, compile_plan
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

    def pins_for(self, places: Sequence[Place]) -> dict[bytes, Pin]:
        keys = (place.key for place in places)
        return {key: Pin(**self.fields[key]) if self.fields.get(key) else LEAVE_ALONE for key in keys}


def gather(slots: Sequence[Slot], view: View) -> list[Proposal]:
    """A slot sees what those before it have offered, so that it does not undo their work."""
    for slot in slots if view.fresh else ():
        try:
            view.offered.extend(list(slot.propose(view)))
        except Exception as error:  # noqa: BLE001 - fail open
            log.warning(
                "slot %s failed: %s", slot.feature, type(error).__name__
            )  # its message may quote text
            view.offered.append(Proposal(slot.feature, view.fresh[-1], reason=Reason.SLOT_FAILED))
    return list(view.offered)


def decide(slots: Sequence[Slot], view: View, exchange: Exchange, budget: int | None = None) -> Draft:
    proposals = gather(slots, view)
    plan = compile_plan(proposals, None if budget is None else view.economics.prompt_tokens - budget)
    draft = Draft()
    for proposal, option in zip(proposals, plan.choices, strict=True):
        edit = option.work_out() if option else None
        _enter(draft, proposal, edit, _is_applied(proposal, view))
        draft.decisions.append(record(proposal, option, edit, view, exchange))
    if view.history.unpinned and view.is_bound and not view.history.is_bound:
        draft.fields.setdefault(view.history.unpinned[-1].key, {})["is_bound"] = True
    return draft


def load_pins(store: Store, user: str, history: History, exchange: Exchange) -> bool:
    """False where the store is away, but this home has never edited anything."""
    if not history.unpinned:
        return True
    known = len(history.edited)
    try:
        history.adopt(store.pins.for_thread(user, exchange.thread, [place.key for place in history.unpinned]))
    except StoreError as error:
        exchange.fault = Fault.STORE_UNAVAILABLE
        if store.vault.was_ever_used:
            raise PinsUnreadableError(f"{error}; nothing was sent, so try again") from error
        log.warning("relaying untouched: %s", error)
        return False
    try:
        for site in history.edited[known:]:
            _restore_original(store, user, site)
    except StoreError as error:
        log.warning("a lost original cannot be put back: %s", error)
    return True


def _restore_original(store: Store, user: str, site: Site) -> None:
    """A purge that was cut short, or a power cut, can leave a pin without it. The client still has it."""
    for ref in (held.ref for held in (site.pin, site.stub) if held and held.ref):
        if not store.vault.has(user, ref):
            text = unwrap(site.result.text).text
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


def _is_applied(proposal: Proposal, view: View) -> bool:
    return proposal.is_owed or proposal.feature in view.applied


def _enter(draft: Draft, proposal: Proposal, edit: Edit | None, is_applied: bool) -> None:
    fields = draft.fields.setdefault(proposal.place.key, {})
    fields.update(proposal.facts)
    if edit:
        fields.update(edit.fields if is_applied else edit.observed_fields)
        fields.setdefault("saved" if is_applied else "potential", {})[proposal.feature.value] = (
            edit.saved_tokens
        )
        if is_applied:
            draft.originals.update(edit.originals)


def record(
    proposal: Proposal, option: Option | None, edit: Edit | None, view: View, exchange: Exchange
) -> Decision:
    if option and edit:
        outcome = Outcome.APPLIED if _is_applied(proposal, view) else Outcome.OBSERVED
        reason = Reason.OWED if proposal.is_owed else Reason.PAYS if option.value > 0 else Reason.FITS_BUDGET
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
        turn=len(view.history.turns),
        subject=pointer or proposal.place.key.hex(),
        features={"message": proposal.place.index, "saved_tokens": edit.saved_tokens if edit else 0}
        | dict(taken.features if taken else {}),
        options={one.name: round(one.value, 6) for one in proposal.options},
        confidence=1 - taken.risk if taken else None,
        expected_usd=taken.value if taken and view.economics.is_priced else None,
        latency_ms=round(proposal.latency_ms, 3),
        bets=taken.bets if taken else (),
    )
