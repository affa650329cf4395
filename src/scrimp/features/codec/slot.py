"""Offer each new result in a form that withholds nothing, and in one that also hides its noise."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from scrimp.codecs.envelope import can_be_rendered, merge_neighbours
from scrimp.codecs.focus import base_name, is_library_file, is_test_file
from scrimp.codecs.fold import HUGE, Codec
from scrimp.codecs.intent import Kind
from scrimp.codecs.noise import NOISE_CODECS
from scrimp.core.decisions import Prediction
from scrimp.core.examples import CODEC
from scrimp.core.features import Feature, Recovery
from scrimp.core.linear import LinearModel, log_scale, shipped
from scrimp.core.text import estimate_tokens
from scrimp.engine import exemptions
from scrimp.engine.context import Context
from scrimp.engine.history import ResultEntry, cut_subject
from scrimp.engine.planner import Option, Proposal, Reason
from scrimp.engine.slot import Slot
from scrimp.features.codec.result import Gaps, NewResult, gaps_of
from scrimp.features.codec.runner import Candidate, CodecRunner, Trouble
from scrimp.features.codec.stopped import StoppedCuts
from scrimp.features.services import Services

SHORTEST_RESULT = 400  # characters
_MIN_CUT = 40  # tokens
_MARKER_TOKENS = 6  # beside its text
_HEADER_TOKENS = 25
_MAX_FETCHED = 25_000  # tokens; an agent cuts a longer result itself
# The least chance that a model fetches hidden noise back. No reader wanted passing tests or build steps;
# the other figures are assumed. What users' own traffic shows can only raise them.
_NOISE_FETCHED = {"passes": 0.01, "build": 0.01, "frames": 0.05, "blobs": 0.05, "dump": 0.2}
_PLUGIN_NOISE_FETCHED = 0.05


class CodecSlot(Slot):
    """`deep` extends this class, and takes its place when applied, since a result has only one form."""

    feature = Feature.CODEC

    def __init__(
        self, runner: CodecRunner, risk: Callable[[], LinearModel], stopped: StoppedCuts | None = None
    ) -> None:
        """`risk` returns the active model of the chance that a cut is fetched back."""
        self._runner, self._risk, self._stopped = runner, risk, stopped

    def propose_for_results(self, context: Context) -> Iterator[Proposal]:
        if (Feature.DEEP in context.applied) != (self.feature is Feature.DEEP):
            return
        siblings: dict[ResultEntry, Gaps | None] = {}
        for entry in context.new_results:
            started = time.perf_counter()
            for proposal in self._offer(entry, context, siblings):
                if self._stopped and "recovered_tokens" in proposal.facts and self.feature in context.applied:
                    self._stopped.note_fetch(context.run.user)
                yield replace(proposal, latency_ms=1000 * (time.perf_counter() - started))

    def codecs(self) -> Sequence[Codec]:
        """Return the codecs to run. Where two name the same line, the earlier one has it."""
        return (*NOISE_CODECS[:-1], *self._runner.plugins, NOISE_CODECS[-1])

    def cuts(self, result: NewResult, candidates: Sequence[Candidate]) -> Iterator[Sequence[Candidate]]:
        """Yield the sets of folds to offer."""
        yield [candidate for candidate in candidates if candidate.fold.doubt == 0]

    def least_risk(self, result: NewResult, cut: Sequence[Candidate]) -> float:
        return max(_NOISE_FETCHED.get(candidate.codec, _PLUGIN_NOISE_FETCHED) for candidate in cut)

    def _offer(
        self, entry: ResultEntry, context: Context, siblings: dict[ResultEntry, Gaps | None]
    ) -> Iterator[Proposal]:
        if reason := _reason_to_leave(entry, context):
            facts = (
                {"recovered_tokens": max(1, entry.result.tokens)} if reason is Reason.RECOVERY_OUTPUT else {}
            )
            siblings[entry] = None
            yield Proposal(Feature.CODEC, entry, reason=reason, facts=facts)
            return
        result = NewResult(entry, context, siblings)
        if result.is_wanted_whole or not can_be_rendered(result.reading):
            facts = {"recovered_tokens": entry.result.tokens} if result.is_asked_again else {}
            siblings[entry] = ()
            yield Proposal(Feature.CODEC, entry, reason=Reason.WANTED_WHOLE, facts=facts)
            return
        lossless = result.edit(())
        saved = lossless.saved_tokens if lossless else 0
        options = [Option("lossless", saved, saved * context.costs.lifetime_cost, lambda: lossless)] * bool(
            saved
        )
        cuts: list[Sequence[Candidate]] = []
        troubles: list[Trouble] = []
        if result.may_withhold:
            is_applied = self.feature in context.applied
            stopped = self._stopped.of(context.run.user) if self._stopped and is_applied else ()
            candidates, troubles = self._runner.candidates(
                self.codecs(), result.reading, context.focus, result.repeated
            )
            # A stopped codec still claims its lines, or a bolder one would hide them instead.
            candidates = [candidate for candidate in candidates if candidate.codec not in stopped]
            cuts = list(filter(None, self.cuts(result, candidates)))
        yield from (Proposal(Feature.CODEC, entry, reason=why, decider=codec) for codec, why in troubles)
        options += filter(None, (self._priced(cut, result, saved) for cut in cuts))
        siblings[entry] = None if cuts else gaps_of(result.repeated) if lossless else ()
        best = max(options, key=lambda option: option.value, default=None)
        feature = self.feature if best and best.value > 0 and best.features.get("doubt") else Feature.CODEC
        reason = (
            Reason.NO_RECOVERY_ROUTE if context.recovery.recovery is Recovery.NONE else Reason.NOTHING_TO_CUT
        )
        version = self._risk().version if cuts else "1"
        yield Proposal(feature, entry, options, reason, {}, "risk_model", version, needs=result.needs)

    def _priced(self, cut: Sequence[Candidate], result: NewResult, lossless_tokens: int) -> Option | None:
        costs, reading, folds = result.context.costs, result.reading, [fold for _, fold in cut]
        hidden = estimate_tokens(
            "\n".join(line for fold in folds for line in reading.content[fold.start : fold.stop])
        )
        markers = sum(
            estimate_tokens(fold.summary or fold.label) + _MARKER_TOKENS for fold in merge_neighbours(folds)
        )
        if (own := hidden - markers - _HEADER_TOKENS * (not lossless_tokens)) < _MIN_CUT:
            return None
        features, whole = _measures(cut, result, hidden), result.entry.result.tokens
        risk, model = self.least_risk(result, cut), self._risk()
        # The shipped model goes by size, which says little of noise. A user's own may know better.
        if "doubt" in features or model is not shipped(CODEC):
            risk = max(risk, model.chance(features))
        loss = costs.recovery(min(whole, _MAX_FETCHED))
        prediction = Prediction(cut_subject(result.entry), {}, own, whole, own * costs.lifetime_cost, loss)
        saved, codecs = lossless_tokens + own, dict.fromkeys(codec for codec, _ in cut)
        name, value = f"{'+'.join(codecs)} {features['share']:.0%}", saved * costs.lifetime_cost - risk * loss
        return Option(name, saved, value, partial(result.edit, folds), risk, features, [prediction])


def build(services: Services) -> Slot:
    return CodecSlot(
        services.shared(CodecRunner),
        partial(services.predictors.risk, CODEC),
        StoppedCuts(services.store),
    )


def _reason_to_leave(entry: ResultEntry, context: Context) -> Reason | None:
    if reason := exemptions.exemption(entry, context.run.codec):
        return reason
    if not SHORTEST_RESULT <= len(entry.result.text) <= HUGE:
        return Reason.SHORT if len(entry.result.text) < SHORTEST_RESULT else Reason.TOO_LARGE
    return Reason.ALREADY_SHORTENED if exemptions.is_shortened_already(entry) else None


def _measures(cut: Sequence[Candidate], result: NewResult, hidden_tokens: int) -> dict[str, float]:
    """Describe a cut to the risk model. Trained weights are stored under these names."""
    reading, entry, history, focus = (
        result.reading,
        result.entry,
        result.context.history,
        result.context.focus,
    )
    sizes: Counter[str] = Counter()
    for codec, fold in cut:
        sizes[codec] += reading.size(fold.start, fold.stop)
    doubt = sum(fold.doubt * reading.size(fold.start, fold.stop) for _, fold in cut) / sizes.total()
    path, is_read, hidden = (
        reading.whole_file,
        Kind.READ in entry.intent.kinds,
        log_scale(hidden_tokens, 10_000),
    )
    measures = {
        "hidden": hidden,
        "read_hidden": hidden * is_read,  # a file's lines are quoted in edits
        "doubt": math.ceil(1000 * doubt) / 1000,
        **{f"by_{codec}": round(size / sizes.total(), 3) for codec, size in sizes.items()},
        "is_read": is_read,
        "is_search": Kind.SEARCH in entry.intent.kinds,
        "is_diff": reading.has_diff,
        "is_ranged": entry.intent.is_narrowed,
        "is_error": entry.result.is_error,
        "file_edited": base_name(path) in focus.edited_files,
        "file_named": focus.is_named_by_user(base_name(path)) or base_name(path) in focus.likely_files,
        "file_is_test": is_test_file(path),
        "file_is_library": is_library_file(path),
        "steps": log_scale(history.steps, 150),
        "has_edited": bool(focus.edited_files),
    }
    share = round(min(1, hidden_tokens / max(entry.result.tokens, 1)), 3)
    return {"share": share} | {name: float(value) for name, value in measures.items() if value}
