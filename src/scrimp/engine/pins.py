"""Load a history's pins, and store a plan as new pins before anything is sent."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from scrimp.codecs.reading import unwrap
from scrimp.core.decisions import Decision, Origin, Outcome
from scrimp.core.exchanges import Fault
from scrimp.core.features import Recovery
from scrimp.core.pins import LEAVE_ALONE, Pin
from scrimp.core.references import ref_from_hash
from scrimp.core.text import digest, to_bytes
from scrimp.engine.context import Context, RequestContext
from scrimp.engine.history import Entry, History, ResultEntry, TurnEntry
from scrimp.engine.planner import Edit, Option, Plan, Proposal, Reason
from scrimp.engine.request import PinsUnreadableError
from scrimp.store.errors import StoreError
from scrimp.store.pins import refuses_all_writes
from scrimp.store.store import Store

log = logging.getLogger(__name__)

_FAULTS = (Reason.DEADLINE, Reason.CODEC_FAILED, Reason.CODEC_SWITCHED_OFF, Reason.SLOT_FAILED)


@dataclass(slots=True)
class PendingWrites:
    """What a plan comes to in the store."""

    fields: dict[bytes, dict[str, Any]] = field(default_factory=dict)  # of each pin, by its key
    originals: dict[str, str] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    aliases: dict[bytes, bytes] = field(default_factory=dict)  # each with the key that it stands for

    def pins_for(self, history: History) -> dict[bytes, Pin]:
        """Return a pin for every entry that has none. Those with no edit are pinned as "leave alone"."""
        keys = (entry.key for entry in history.unpinned)
        return {key: Pin(**self.fields[key]) if self.fields.get(key) else LEAVE_ALONE for key in keys}


def load(store: Store, origin: Origin, history: History) -> bool:
    """Attach the stored pins. False where the store is away, but this home has never edited anything."""
    if not history.unpinned:
        return True
    known, keys = len(history.edited), [entry.key for entry in history.unpinned]
    try:
        history.attach_pins(store.pins.for_thread(origin.user, origin.thread, keys))
    except StoreError as error:
        if store.vault.was_ever_used:
            raise PinsUnreadableError(f"{error}; nothing was sent, so try again") from error
        log.warning("relaying untouched: %s", error)
        return False
    try:
        for entry in history.edited[known:]:
            _restore_original(store, origin.user, entry)
    except StoreError as error:
        log.warning("a lost original cannot be put back: %s", error)
    return True


def _restore_original(store: Store, user: str, entry: ResultEntry) -> None:
    """An interrupted purge or a power cut can lose a pin's original. The client still has it."""
    for ref in (held.ref for held in (entry.pin, entry.stub) if held and held.ref):
        if not store.vault.has(user, ref):
            text = unwrap(entry.result.text).text
            if ref_from_hash(to_bytes(text)) == ref:
                store.vault.put(user, ref, text)


def commit(store: Store, context: RequestContext, plan: Plan) -> Fault | None:
    """Store a request's plan, with what its pins must remember about the conversation itself."""
    if not (context.is_billed and context.has_store):
        return None
    history, writes = context.history, pending_writes(context, plan)
    _carry_over(store, context, writes)
    for entry, alias in _aliases(context, context.new_entries).items():
        is_edited = writes.fields.get(entry.key, {}).keys() & {"shown", "recovered_tokens"}
        if is_edited or (context.applied and entry is context.new_entries[-1]):
            writes.aliases[alias] = entry.key
    if history.unpinned and context.is_bound and not history.is_bound:
        writes.fields.setdefault(history.unpinned[-1].key, {})["is_bound"] = True
    if bypassed := _first_bypassed(context):
        writes.fields.setdefault(bypassed.key, {})["was_bypassed"] = True
    return write(store, context.origin, history, writes)


def _aliases(context: RequestContext, entries: Iterable[Entry]) -> dict[Entry, bytes]:
    """Give a key without the opening words to each later turn, and to each result whose call has an id."""
    aliases: dict[Entry, bytes] = {}
    owner = digest("alias", context.origin.user, context.client.session)
    for entry in entries:
        if isinstance(entry, ResultEntry) and entry.call and entry.call.id:
            aliases[entry] = digest(owner, entry.call.digest, entry.result.digest)
        elif isinstance(entry, TurnEntry) and entry.step:
            aliases[entry] = digest(owner, context.history.messages[entry.index - 1].digest, entry.words)
    return aliases


def _carry_over(store: Store, context: RequestContext, writes: PendingWrites) -> None:
    """A client's summary replaces the opening words, and so every key. Send the kept steps as they went."""
    if not context.applied or not (aliases := _aliases(context, context.unseen)):
        return
    try:
        earlier = store.pins.by_alias(context.origin.user, aliases.values())
    except StoreError:  # they go whole, and the write that follows reports the fault
        return
    if (
        aliases.get(context.unseen[-1]) not in earlier
    ):  # the model has since answered them whole, without scrimp
        return
    for entry, alias in aliases.items():
        if (pin := earlier.get(alias)) is None:
            continue
        fields = writes.fields.setdefault(entry.key, {})
        fields["recovered_tokens"] = pin.recovered_tokens
        saved = pin.result_savings
        can_recover = pin.recovery in (Recovery.NONE, context.recovery.recovery)
        if pin.shown and not pin.needs and can_recover and context.applied.issuperset(saved):
            fields.update(shown=pin.shown, ref=pin.ref, gaps=pin.gaps, recovery=pin.recovery, saved=saved)


def _first_bypassed(context: RequestContext) -> Entry | None:
    """Find the first entry after an edit that the model answered without scrimp, and so without that edit."""
    entries = context.history.entries_from(0) if context.unseen else ()
    edits = [entry.index for entry in entries if entry.pin and entry.pin.edits]
    return next((entry for entry in context.unseen if edits and entry.index > min(edits)), None)


def pending_writes(context: Context, plan: Plan) -> PendingWrites:
    """Build the chosen edits. For a feature that is not applied, only note what it would have saved."""
    writes = PendingWrites()
    for proposal, option in zip(plan.proposals, plan.choices, strict=True):
        edit, is_applied = option.build_edit() if option else None, _is_applied(proposal, context)
        fields = writes.fields.setdefault(proposal.entry.key, {})
        fields.update(proposal.facts)
        if edit:
            fields.update(edit.fields if is_applied else edit.observed_fields)
            fields.setdefault("saved" if is_applied else "potential", {})[proposal.feature.value] = (
                edit.saved_tokens
            )
            if is_applied and edit.note:
                fields.setdefault("notes", {})[proposal.feature.value] = edit.note
            writes.originals.update(edit.originals if is_applied else {})
        writes.decisions.append(decision_on(proposal, option, edit, context))
    return writes


def write(store: Store, origin: Origin, history: History, writes: PendingWrites) -> Fault | None:
    """Store the originals and then the pins, and attach whichever pins the store then holds."""
    pins = writes.pins_for(history)
    try:
        if any(pin.edits for pin in pins.values()):
            store.vault.mark_used()
        for ref, text in writes.originals.items():
            store.vault.put(origin.user, ref, text)
        if pins or writes.decisions:
            history.attach_pins(store.pins.commit(origin, pins, writes.decisions, writes.aliases))
    except StoreError as error:
        log.warning("no new edit: %s", error)
        if store.database.is_sqlite or not _pin_unedited(store, origin, history):
            load(store, origin, history)  # the write may have landed all the same
        return Fault.STORE_UNAVAILABLE
    return None


def _pin_unedited(store: Store, origin: Origin, history: History) -> bool:
    """Pin "leave alone", or learn what holds instead. False where no pin can be on its way.

    A server may finish a commit after its client has gone. A read would miss that; an insert waits for it.
    """
    try:
        history.attach_pins(store.pins.commit(origin, PendingWrites().pins_for(history), ()))
    except StoreError as error:
        if refuses_all_writes(error) or not store.vault.was_ever_used:
            return False
        raise PinsUnreadableError(f"{error}; nothing was sent, so try again") from error
    return True


def withdraw(store: Store, origin: Origin, edits: Mapping[bytes, Pin]) -> None:
    """Pin "leave alone" where the provider refused these edits, and record that."""
    decisions = [
        Decision(
            kind=feature,
            choice="leave",
            outcome=Outcome.FELL_BACK,
            reason=Fault.EDIT_REFUSED,
            decider="provider",
            agent=origin.agent,
            thread=origin.thread,
            subject=key.hex(),
        )
        for key, pin in edits.items()
        for feature in pin.saved
    ]
    try:
        store.pins.withdraw(origin, {key: pin.without_edit() for key, pin in edits.items()}, decisions)
    except StoreError as error:
        raise PinsUnreadableError(f"{error}; a refused edit could not be withdrawn, so try again") from error


def _is_applied(proposal: Proposal, context: Context) -> bool:
    return proposal.is_required or proposal.feature in context.applied


def decision_on(proposal: Proposal, option: Option | None, edit: Edit | None, context: Context) -> Decision:
    """Return the record of what became of one proposal."""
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
        agent=context.origin.agent,
        thread=context.origin.thread,
        turn=len(context.history.turns),
        subject=pointer or proposal.entry.key.hex(),
        features={"message": proposal.entry.index, "saved_tokens": edit.saved_tokens if edit else 0}
        | dict(taken.features if taken else {}),
        options={one.name: round(one.value, 6) for one in proposal.options},
        confidence=1 - taken.risk if taken else None,
        expected_usd=taken.value if taken and context.costs.is_priced else None,
        latency_ms=round(proposal.latency_ms, 3),
        predictions=taken.predictions if taken else (),
    )
