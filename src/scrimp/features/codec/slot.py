"""`codec`: offer each new result in a form that withholds nothing, and in a few that withhold ever more."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from scrimp.codecs.envelope import headings, render
from scrimp.codecs.focus import base_name
from scrimp.codecs.fold import HUGE, LARGE, Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, unwrap
from scrimp.codecs.repeats import Passage, echoes, repeats, shown_passages
from scrimp.core.decisions import Prediction
from scrimp.core.examples import CODEC
from scrimp.core.features import Feature, Recovery
from scrimp.core.linear import LinearModel, shipped
from scrimp.core.references import ref_from_hash
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.engine import exemptions
from scrimp.engine.context import Context
from scrimp.engine.history import ResultEntry, cut_subject
from scrimp.engine.planner import Edit, Option, Proposal, Reason
from scrimp.engine.slot import Slot
from scrimp.engine.visible import Visible, shown_names
from scrimp.features.codec.cuts import Cut, Cutter
from scrimp.features.codec.runner import Codecs, installed_codecs
from scrimp.features.services import Services
from scrimp.providers.json_spans import to_json

SHORTEST_RESULT = 400  # characters
_SMALLEST_SAVING = 10  # tokens
_SMALLEST_CUT = 40
_RESULTS_LOOKED_BACK = 300
_INSTRUCTION_TOKENS = 25  # what the header adds when text is withheld
# On the text that a recovery fetches: on new repositories, the need for large results is underrated.
_CAUTION = 1.65
# Tokens that a recovery brings back. Nothing says where in a search the wanted hit lies, so all of it comes.
# Signatures and headings name the gaps to fetch, and a log's failures are in view already.
_MAX_FETCHED, _FETCHED_OF_FILE, _FETCHED_OF_LOG = 25_000, 12_000, 2500


@dataclass(slots=True)
class _Siblings:
    """What the results before this one, in the same request, are sure to show."""

    names: set[str] = field(default_factory=set)
    passages: list[Passage] = field(default_factory=list)


class CodecSlot(Slot):
    feature = Feature.CODEC

    def __init__(
        self, codecs: Codecs, risk: Callable[[], LinearModel], names: LinearModel | None = None
    ) -> None:
        """`risk` returns the active model of the chance that a cut is fetched back."""
        self._codecs, self._risk, self._names = codecs, risk, names or shipped("name")

    def propose_for_results(self, context: Context) -> Iterator[Proposal]:
        siblings, model = _Siblings(), self._risk()
        for entry in context.new_results:
            started = time.perf_counter()
            if reason := _reason_to_leave(entry, context):
                is_recovery = reason is Reason.RECOVERY_OUTPUT
                facts = {"recovered_tokens": max(1, entry.result.tokens)} if is_recovery else {}
                yield Proposal(self.feature, entry, reason=reason, facts=facts)
                continue
            for proposal in self._offer(_Result(entry, context, siblings), model):
                yield replace(proposal, latency_ms=1000 * (time.perf_counter() - started))

    def _offer(self, result: _Result, model: LinearModel) -> Iterator[Proposal]:
        entry, context = result.entry, result.context
        lossless = result.edit(())
        saved = lossless.saved_tokens if lossless else 0
        options = [Option("lossless", saved, saved * context.costs.lifetime_cost, lambda: lossless)] * bool(
            saved
        )
        hidden = list(result.repeated)
        if result.may_withhold:
            candidates, troubles = self._codecs.candidates(result.reading, context.focus, result.repeated)
            yield from (Proposal(self.feature, entry, reason=why, decider=codec) for codec, why in troubles)
            hidden += [candidate.fold for candidate in candidates]
            if candidates:
                unseen = partial(result.unseen, result.kept(hidden))
                depths = Cutter(result.reading, context, candidates, unseen, self._names).cuts(entry)
                options += [
                    self._priced(cut, result, saved, model)
                    for cut in depths
                    if cut.saved_tokens >= _SMALLEST_CUT
                ]
        result.show_to_siblings(hidden)
        can_recover = context.recovery.recovery is not Recovery.NONE
        reason = Reason.NOTHING_TO_CUT if can_recover else Reason.NO_RECOVERY_ROUTE
        facts = {"recovered_tokens": entry.result.tokens} if result.is_asked_again else {}
        yield Proposal(
            self.feature, entry, options, reason, facts, "risk_model", model.version, needs=result.needs
        )

    def _priced(self, cut: Cut, result: _Result, lossless_tokens: int, model: LinearModel) -> Option:
        costs = result.context.costs
        saved = lossless_tokens + cut.saved_tokens - _INSTRUCTION_TOKENS
        risk = max(cut.least_risk, model.chance(cut.features))
        whole, own = result.entry.result.tokens, saved - lossless_tokens
        loss = costs.recovery(round(_CAUTION * min(whole, _most_fetched(result.reading))))
        value = saved * costs.lifetime_cost - risk * loss
        prediction = Prediction(cut_subject(result.entry), {}, own, whole, own * costs.lifetime_cost, loss)
        name = f"{'+'.join(cut.codecs)} {cut.features['share']:.0%}"
        return Option(name, saved, value, partial(result.edit, cut.folds), risk, cut.features, [prediction])


def build(services: Services) -> Slot:
    return CodecSlot(services.shared(installed_codecs), partial(services.predictors.risk, CODEC))


def _most_fetched(reading: Reading) -> int:
    if reading.is_only(Kind.OUTPUT) and not reading.has_diff:
        return _FETCHED_OF_LOG
    return _FETCHED_OF_FILE if reading.whole_file else _MAX_FETCHED


def _reason_to_leave(entry: ResultEntry, context: Context) -> Reason | None:
    if reason := exemptions.exemption(entry, context.run.codec):
        return reason
    if not SHORTEST_RESULT <= len(entry.result.text) <= HUGE:
        return Reason.SHORT if len(entry.result.text) < SHORTEST_RESULT else Reason.TOO_LARGE
    return Reason.ALREADY_SHORTENED if exemptions.is_shortened_already(entry) else None


class _Result:
    """One new result, and the forms that it could take."""

    def __init__(self, entry: ResultEntry, context: Context, siblings: _Siblings) -> None:
        self.entry, self.context, self._siblings = entry, context, siblings
        self._wrapped = unwrap(entry.result.text)
        self._visible = Visible.of(context.history, before=context.new_entries[0].index)
        self.reading = Reading(self._wrapped.text, entry.intent, context.edits_by_number)
        self._is_large = len(self.reading.text) > LARGE
        self.is_asked_again = exemptions.is_asked_again(entry, context.history)
        self._is_wanted_whole = self.is_asked_again or exemptions.follows_failed_edit(entry, context.history)
        self._headings = {} if self._is_large else headings(self.reading)

    @property
    def may_withhold(self) -> bool:
        can_recover = self.context.recovery.recovery is not Recovery.NONE
        return can_recover and not (
            self._is_wanted_whole or exemptions.was_withheld_before(self.entry, self.context.history)
        )

    @cached_property
    def repeated(self) -> list[Fold]:
        reading = self.reading
        if self._is_wanted_whole or reading.edits_by_number:
            return []
        folds = [] if reading.shows_files else list(echoes(reading))
        if not self._is_large and self.context.keeps_history:
            folds += repeats(reading, [*self._visible.passages, *self._siblings.passages], self._last_read())
        return folds

    def _last_read(self) -> Reading | None:
        """Of the same file, where an older copy stands above it too."""
        names = set(map(base_name, self.entry.intent.paths))
        results = self.context.history.results[-_RESULTS_LOOKED_BACK:] if names else ()
        reads = [one for one in results if one.pin and names.intersection(map(base_name, one.intent.paths))]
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
        if self.entry is not self.context.new_results[-1] and not self._is_large:
            self._siblings.names |= self.kept(hidden)
            self._siblings.passages += shown_passages(self.entry.key, self.reading, _gaps(hidden))

    def edit(self, withheld: Sequence[Fold]) -> Edit | None:
        original, method = self._wrapped.text, self.context.recovery
        folds = [*self.repeated, *withheld]
        envelope = render(self.reading, folds, self._headings, method, self._ref, self.context.is_renumbered)
        shown = self._wrapped.around(envelope.text)
        if len(to_bytes(shown)) >= len(to_bytes(self.entry.result.text)):
            return None
        saved = self.entry.result.tokens - estimate_tokens(shown)
        if saved < _SMALLEST_SAVING:
            return None
        gaps = _gaps(envelope.folds)
        fields = {
            "shown": to_json(shown),
            "ref": self._ref,
            "gaps": gaps,
            "recovery": method.recovery if envelope.withholds else Recovery.NONE,
            "needs": self.needs,
        }
        return Edit(saved, fields, {"gaps": gaps}, {self._ref: original}, self._ref)

    @cached_property
    def _ref(self) -> str:
        return ref_from_hash(to_bytes(self._wrapped.text))


def _gaps(folds: Sequence[Fold]) -> tuple[tuple[int, int], ...]:
    return tuple(sorted((fold.start + 1, fold.stop) for fold in folds))
