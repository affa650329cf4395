"""Offer each fresh result in a form that withholds nothing, and in a few that withhold more and more."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from scrimp.codecs import prefixes
from scrimp.codecs.commands import Kind
from scrimp.codecs.envelope import render
from scrimp.codecs.focus import base_name
from scrimp.codecs.fold import HUGE, LARGE, Fold
from scrimp.codecs.frames import unwrap
from scrimp.codecs.reading import Reading
from scrimp.codecs.repeats import Passage, echoes, repeats, shown_passages
from scrimp.core.decisions import Bet
from scrimp.core.features import Feature, Recovery
from scrimp.core.linear import RiskModel, shipped
from scrimp.core.references import ref_from_hash
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.engine import exemptions
from scrimp.engine.context import View
from scrimp.engine.history import Site, cut_subject
from scrimp.engine.planner import Edit, Option, Proposal, Reason
from scrimp.engine.slot import Changes
from scrimp.engine.visible import Visible, shown_names
from scrimp.features.codec.cuts import Cut, Cutter
from scrimp.features.codec.runner import Codecs
from scrimp.providers.json_spans import Splice, span_in_message, to_json

SHORTEST_RESULT = 400  # characters
_SMALLEST_SAVING = 10  # tokens
_SMALLEST_CUT = 40
_SITES_LOOKED_BACK = 300
_INSTRUCTION_TOKENS = 25  # what the header adds when text is withheld
# On the text that a recovery fetches: on new repositories, the need for large results is underrated.
_CAUTION = 1.65
# Tokens that a recovery brings back. Nothing says where in a search the wanted hit lies, so all of it comes.
# Signatures and headings name the gaps to fetch, and a log's failures are in view already.
_MOST_FETCHED, _FETCHED_OF_FILE, _FETCHED_OF_LOG = 25_000, 12_000, 2500


@dataclass(slots=True)
class _Siblings:
    """What the results before this one, in the same request, are sure to show."""

    names: set[str] = field(default_factory=set)
    passages: list[Passage] = field(default_factory=list)


class CodecSlot:
    feature = Feature.CODEC

    def __init__(self, codecs: Codecs, risk: RiskModel) -> None:
        self.codecs, self.risk, self.names = codecs, risk, shipped("name")

    def propose(self, view: View) -> Iterator[Proposal]:
        siblings = _Siblings()
        for site in view.fresh_sites:
            started = time.perf_counter()
            if reason := _reason_to_leave(site, view):
                is_recovery = reason is Reason.RECOVERY_OUTPUT
                facts = {"recovered_tokens": max(1, site.result.tokens)} if is_recovery else {}
                yield Proposal(self.feature, site, reason=reason, facts=facts)
                continue
            for proposal in self._offer(_Result(site, view, siblings)):
                yield replace(proposal, latency_ms=1000 * (time.perf_counter() - started))

    def replay(self, view: View, changes: Changes) -> None:
        """Writes the stubs of `compact` too, since a site shows one or the other."""
        for site in view.history.edited:
            start, end = span_in_message(view.conversation, site.index, site.result.path)
            changes.splices.append(Splice(start, end, site.shown or b""))

    def _offer(self, result: _Result) -> Iterator[Proposal]:
        site, view = result.site, result.view
        lossless = result.edit(())
        saved = lossless.saved_tokens if lossless else 0
        options = [Option("lossless", saved, saved * view.economics.carrying, lambda: lossless)] * bool(saved)
        hidden = list(result.repeated)
        if result.may_withhold:
            candidates, troubles = self.codecs.candidates(result.reading, view.focus, result.repeated)
            yield from (Proposal(self.feature, site, reason=why, decider=codec) for codec, why in troubles)
            hidden += [candidate.fold for candidate in candidates]
            if candidates:
                unseen = partial(result.unseen, result.kept(hidden))
                depths = Cutter(result.reading, view, candidates, unseen, self.names).cuts(site)
                options += [
                    self._priced(cut, result, saved) for cut in depths if cut.saved_tokens >= _SMALLEST_CUT
                ]
        result.show_to_siblings(hidden)
        has_route = view.route.recovery is not Recovery.NONE
        reason = Reason.NOTHING_TO_CUT if has_route else Reason.NO_RECOVERY_ROUTE
        facts = {"recovered_tokens": site.result.tokens} if result.is_asked_again else {}
        version = self.risk.version
        yield Proposal(self.feature, site, options, reason, facts, "risk_model", version, needs=result.needs)

    def _priced(self, cut: Cut, result: _Result, lossless_tokens: int) -> Option:
        economics = result.view.economics
        saved = lossless_tokens + cut.saved_tokens - _INSTRUCTION_TOKENS
        risk = max(cut.least_risk, self.risk.chance(cut.features))
        whole, own = result.site.result.tokens, saved - lossless_tokens
        loss = economics.recovery(round(_CAUTION * min(whole, _most_fetched(result.reading))))
        value = saved * economics.carrying - risk * loss
        bet = Bet(cut_subject(result.site), {}, own, whole, own * economics.carrying, loss)
        name = f"{'+'.join(cut.codecs)} {cut.features['share']:.0%}"
        return Option(name, saved, value, partial(result.edit, cut.folds), risk, cut.features, [bet])


def _most_fetched(reading: Reading) -> int:
    if reading.is_only(Kind.OUTPUT) and not reading.has_diff:
        return _FETCHED_OF_LOG
    return _FETCHED_OF_FILE if reading.whole_file else _MOST_FETCHED


def _reason_to_leave(site: Site, view: View) -> Reason | None:
    if reason := exemptions.exemption(site, view.run.codec):
        return reason
    if not SHORTEST_RESULT <= len(site.result.text) <= HUGE:
        return Reason.SHORT if len(site.result.text) < SHORTEST_RESULT else Reason.TOO_LARGE
    return Reason.ALREADY_SHORTENED if exemptions.is_shortened_already(site) else None


class _Result:
    """One fresh result, and the forms that it could take."""

    def __init__(self, site: Site, view: View, siblings: _Siblings) -> None:
        self.site, self.view, self._siblings = site, view, siblings
        self._wrapped = unwrap(site.result.text)
        self._visible = Visible.of(view.history, before=view.fresh[0].index)
        self.reading = Reading(self._wrapped.text, site.intent, view.edits_by_number)
        self._is_large = len(self.reading.text) > LARGE
        self.is_asked_again = exemptions.is_asked_again(site, view.history)
        self._is_wanted_whole = self.is_asked_again or exemptions.follows_failed_edit(site, view.history)
        self._headings = {} if self._is_large else prefixes.headings(self.reading)

    @property
    def may_withhold(self) -> bool:
        has_route = self.view.route.recovery is not Recovery.NONE
        return has_route and not (
            self._is_wanted_whole or exemptions.was_withheld_before(self.site, self.view.history)
        )

    @cached_property
    def repeated(self) -> list[Fold]:
        reading = self.reading
        if self._is_wanted_whole or reading.edits_by_number:
            return []
        folds = [] if reading.shows_files else list(echoes(reading))
        if not self._is_large and not self.view.conversation.preamble.provider_may_drop_history:
            folds += repeats(reading, [*self._visible.passages, *self._siblings.passages], self._last_read())
        return folds

    def _last_read(self) -> Reading | None:
        """Of the same file, where an older copy stands above it too."""
        names = set(map(base_name, self.site.intent.paths))
        sites = self.view.history.sites[-_SITES_LOOKED_BACK:] if names else ()
        reads = [one for one in sites if one.pin and names.intersection(map(base_name, one.intent.paths))]
        if len(reads) < 2 or len(reads[-1].result.text) > LARGE:
            return None
        return Reading(unwrap(reads[-1].result.text).text, reads[-1].intent)

    @property
    def needs(self) -> tuple[bytes, ...]:
        return tuple(dict.fromkeys(fold.needs for fold in self.repeated if fold.needs))

    def kept(self, hidden: Sequence[Fold]) -> set[str]:
        return shown_names(self.reading, _gaps(hidden))

    def unseen(self, kept: set[str], names: set[str]) -> set[str]:
        return names.difference(self._visible.names) - self._siblings.names - kept

    def show_to_siblings(self, hidden: Sequence[Fold]) -> None:
        if self.site is not self.view.fresh_sites[-1] and not self._is_large:
            self._siblings.names |= self.kept(hidden)
            self._siblings.passages += shown_passages(self.site.key, self.reading, _gaps(hidden))

    def edit(self, withheld: Sequence[Fold]) -> Edit | None:
        original, route = self._wrapped.text, self.view.route
        folds = [*self.repeated, *withheld]
        envelope = render(self.reading, folds, self._headings, route, self._ref, self.view.is_renumbered)
        shown = self._wrapped.around(envelope.text)
        if len(to_bytes(shown)) >= len(to_bytes(self.site.result.text)):
            return None
        saved = self.site.result.tokens - estimate_tokens(shown)
        if saved < _SMALLEST_SAVING:
            return None
        gaps = _gaps(envelope.folds)
        fields = {
            "shown": to_json(shown),
            "ref": self._ref,
            "gaps": gaps,
            "recovery": route.recovery if envelope.withholds else Recovery.NONE,
            "needs": self.needs,
        }
        return Edit(saved, fields, {"gaps": gaps}, {self._ref: original}, self._ref)

    @cached_property
    def _ref(self) -> str:
        return ref_from_hash(to_bytes(self._wrapped.text))


def _gaps(folds: Sequence[Fold]) -> tuple[tuple[int, int], ...]:
    return tuple(sorted((fold.start + 1, fold.stop) for fold in folds))
