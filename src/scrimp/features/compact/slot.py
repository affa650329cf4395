"""Replace old results with stubs, in batches, where the reads saved will repay the rewrite."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from heapq import nlargest
from typing import NamedTuple

from scrimp.codecs.envelope import stub_for
from scrimp.codecs.frames import unwrap
from scrimp.core.decisions import Bet
from scrimp.core.features import Feature, Recovery
from scrimp.core.linear import RiskModel
from scrimp.core.pins import Stub
from scrimp.core.references import ref_from_hash
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.engine.context import View
from scrimp.engine.history import Site, stub_subject
from scrimp.engine.planner import Edit, Option, Proposal, Reason
from scrimp.engine.slot import Changes
from scrimp.features.compact import entries
from scrimp.features.compact.stale import Old, is_stub, may_be_stubbed, measured
from scrimp.features.relevance import Relevance
from scrimp.providers import caching
from scrimp.providers.json_spans import to_json

_LOOK_EVERY = 4  # steps, while the cache is warm
_SMALLEST_BATCH = 4000  # tokens
_STUB_TOKENS = 35
_STARTS_TRIED = 24
# A rewrite is certain and the steps to come are not, and waiting makes the next batch larger.
_PAYBACK = 2
# A thread may end at any step. A rewrite may cost what it has saved so far, and this share of its bill.
_OVERDRAFT = 0.015
_STEPS_ALL_BUT_SURE = 6
_CAUTION = 1.1


class _Stale(NamedTuple):
    site: Site
    risk: float
    gain: float  # dollars, before the rewrite
    bet: Bet


class CompactSlot:
    feature = Feature.COMPACT

    def __init__(self, risk: RiskModel, relevance: Relevance) -> None:
        self.risk, self.relevance = risk, relevance

    def propose(self, view: View) -> Iterator[Proposal]:
        history, carrier = view.history, view.fresh[-1]
        if view.economics.prompt_tokens - view.conversation.fixed_tokens < 2 * _SMALLEST_BATCH:
            return
        if reason := _reason_not_to(view):
            if view.fresh_turn and view.conversation.answered:
                yield Proposal(self.feature, carrier, reason=reason)
            return
        if history.steps % _LOOK_EVERY and not view.is_cold and view.settings.budget is None:
            return
        sites = [site for site in history.sites if may_be_stubbed(site, view)]
        if sum(site.tokens for site in sites) >= _SMALLEST_BATCH:
            options = _batches(self._priced(sites, view), view)
            yield Proposal(
                self.feature, carrier, options, Reason.DOES_NOT_PAY, {}, "risk_model", self.risk.version
            )

    def replay(self, view: View, changes: Changes) -> None:
        """The codec's slot writes the stubs. This marks the cache entry that a batch starts from."""
        if self.feature not in view.applied or not caching.needs_marks(view.dialect):
            return
        if (index := entries.to_mark(view)) is not None:
            ttl = changes.lifetime or caching.lifetime_fitting(view.conversation, index)
            changes.splices += caching.mark_message(view.conversation, index, ttl)
            changes.marked_messages.add(index)

    def _priced(self, sites: Sequence[Site], view: View) -> list[_Stale]:
        priced = []
        for old in measured(sites, view, self.relevance):
            risk, bet = self.risk.chance(old.features), bet_on(old, view)
            priced.append(_Stale(old.site, risk, bet.gain - risk * bet.loss, bet))
        return priced


def bet_on(old: Old, view: View) -> Bet:
    economics, saved, whole = view.economics, old.site.tokens - _STUB_TOKENS, old.site.result.tokens
    per_token = economics.write if view.is_cold else economics.read
    gain = saved * (per_token + economics.read * economics.steps_to_come)
    return Bet(stub_subject(old.site), old.features, saved, whole, gain, _CAUTION * economics.recovery(whole))


def _reason_not_to(view: View) -> Reason | None:
    preamble = view.conversation.preamble
    if view.is_bound:
        return Reason.BINDS_THINKING
    if preamble.previous_response or preamble.is_thread or preamble.provider_may_drop_history:
        return Reason.UNSUPPORTED
    return Reason.NO_RECOVERY_ROUTE if view.route.recovery is Recovery.NONE else None


def _batches(stale: Sequence[_Stale], view: View) -> list[Option]:
    """One from each cache entry on. A later start leaves more in place, and rewrites less."""
    worthwhile = _not_pointed_at([one for one in stale if one.gain > 0], view)
    starts, options = entries.starts(view), {}
    credit = _credit(view)
    firsts = [*worthwhile[:1], *nlargest(_STARTS_TRIED, worthwhile, key=lambda one: one.gain)]
    for start in {starts[bisect_right(starts, one.site.index) - 1] for one in firsts}:
        if option := _batch([one for one in worthwhile if one.site.index >= start], start, credit, view):
            options[start] = option
    best = max(options, key=lambda start: options[start].value, default=None)
    # A budget may call for the deepest, whatever it costs.
    return [option for start, option in sorted(options.items()) if start in (best, min(options))]


def _batch(chosen: Sequence[_Stale], start: int, credit: float, view: View) -> Option | None:
    saved = sum(one.site.tokens - _STUB_TOKENS for one in chosen)
    if saved < _SMALLEST_BATCH:
        return None
    economics = view.economics
    rewritten = 0 if view.is_cold else max(0, _tokens_sent(view, start) - saved)
    cost = rewritten * (economics.write - economics.read)
    gain = sum(one.gain for one in chosen)
    value = gain - _PAYBACK * cost
    if cost > credit + saved * economics.read * _STEPS_ALL_BUT_SURE:
        value = min(value, -cost)
    features = {"stubs": len(chosen), "rewritten_tokens": rewritten, "is_cold": float(view.is_cold)}
    risk = min(1.0, max(one.risk for one in chosen))
    work_out = partial(_stubbed, [one.site for one in chosen], start, rewritten, view)
    name, bets = f"{len(chosen)} stubs from message {start}", [one.bet for one in chosen]
    return Option(name, saved, value, work_out, risk, features, bets)


def _not_pointed_at(chosen: Sequence[_Stale], view: View) -> list[_Stale]:
    """A result that says "as shown above" keeps its source, unless it goes too."""
    going = {one.site.key: one for one in chosen}
    needed = {key for proposal in view.offered for key in proposal.needs}
    for site in reversed(view.history.sites):
        if site.key in needed:
            going.pop(site.key, None)
        if site.pin and site.key not in going and not (site.stub and site.stub.shown):
            needed.update(site.pin.needs)
    return list(going.values())


def _tokens_sent(view: View, first: int) -> int:
    """Of the messages from `first` on that the provider has cached."""
    history, answered = view.history, view.conversation.answered
    sites = (site for site in history.sites if first <= site.index < answered)
    cut = sum(site.result.tokens - (_STUB_TOKENS if is_stub(site, view) else site.tokens) for site in sites)
    return sum(message.tokens for message in history.messages[first : answered - 1]) - cut


def _credit(view: View) -> float:
    """Worked out from the pins, so that it survives a restart."""
    history, economics = view.history, view.economics
    credit = (
        _OVERDRAFT * view.economics.prompt_tokens * (economics.write + economics.read * history.steps * 0.7)
    )
    for place in history.places_from(0):
        if pin := place.pin:
            reads = economics.read * (history.steps - place.step)
            saved = pin.saved if Feature.COMPACT in view.applied else pin.saved | pin.potential
            credit += sum(saved.values()) * reads + saved.get(Feature.CODEC, 0) * economics.write
            if Feature.COMPACT in saved:
                credit -= pin.rewritten_tokens * (economics.write - economics.read)
    return credit - history.recovered_tokens * economics.carrying


def _stubbed(sites: Sequence[Site], start: int, rewritten: int, view: View) -> Edit:
    stubs, originals, saved = [], {}, 0
    for site in sites:
        original = unwrap(site.result.text)
        ref = ref_from_hash(to_bytes(original.text))
        shown = original.around(stub_for(original.text, view.route, ref))
        stubs.append(Stub(site.key, to_json(shown), ref, view.route.recovery))
        originals[ref] = original.text
        saved += site.tokens - estimate_tokens(shown)
    rewrite = {"rewritten_from": start, "rewritten_tokens": rewritten}
    observed = {"stubs": tuple(Stub(stub.key) for stub in stubs), **rewrite}
    return Edit(saved, {"stubs": tuple(stubs), **rewrite}, observed, originals)
