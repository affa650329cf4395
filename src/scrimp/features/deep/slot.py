"""Offer deeper and deeper cuts of each new result, priced by how often readers fetched such cuts back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from scrimp.codecs.fold import Codec, runs_of
from scrimp.codecs.intent import Kind
from scrimp.codecs.noise import NOISE_CODECS, Dump
from scrimp.core.examples import CODEC
from scrimp.core.features import Feature
from scrimp.engine.slot import Slot
from scrimp.features.codec.result import NewResult
from scrimp.features.codec.runner import MIN_FOLD_LENGTH, Candidate, CodecRunner
from scrimp.features.codec.slot import CodecSlot
from scrimp.features.codec.stopped import StoppedCuts
from scrimp.features.deep.files import GeneratedDiffs, LargeDiff, LargeJson, MarkdownSections, SourceOutline
from scrimp.features.deep.output import LongLines, LongListing, LongOutput, ManyHits, RepetitiveLog
from scrimp.features.services import Services

_DEPTHS = (0, 0.25, 0.5, 0.75, 1)  # the most doubt that each cut takes
# The share of 120 model-labelled cuts that a reader would fetch back or be harmed by; see the benchmarks.
_FETCHED = {
    Kind.SEARCH: 0.59,
    Kind.OUTPUT: 0.53,
    Kind.DIFF: 0.5,
    Kind.READ: 0.45,
    Kind.DATA: 0.4,
    Kind.LISTING: 0.33,
}
_FETCHED_OF_JSON, _FETCHED_OF_COMPOUND, _FETCHED_OF_NARROWED = 0.4, 0.67, 0.71
_FOR_ONE_FORMAT = (
    SourceOutline,
    MarkdownSections,
    GeneratedDiffs,
    LargeDiff,
    LargeJson,
    LongLines,
    ManyHits,
    LongListing,
)


class DeepSlot(CodecSlot):
    feature = Feature.DEEP

    def codecs(self) -> Sequence[Codec]:
        """The codecs for any long text come last, or they would leave a plugin's codec nothing."""
        formats = (codec() for codec in _FOR_ONE_FORMAT)
        return (
            *NOISE_CODECS[:-1],
            *formats,
            *self._runner.plugins,
            NOISE_CODECS[-1],
            RepetitiveLog(),
            LongOutput(),
        )

    def cuts(self, result: NewResult, candidates: Sequence[Candidate]) -> Iterator[Sequence[Candidate]]:
        parts = [part for candidate in candidates for part in _around_task_terms(candidate, result)]
        depths = ([part for part in parts if part.fold.doubt <= most] for most in _DEPTHS)
        yield from map(_without_untrue_likeness, {len(cut): cut for cut in depths}.values())

    def least_risk(self, result: NewResult, cut: Sequence[Candidate]) -> float:
        intent, bold = result.entry.intent, {codec for codec, fold in cut if fold.doubt}
        if not bold:
            return super().least_risk(result, cut)
        if intent.is_narrowed:
            return _FETCHED_OF_NARROWED
        if len(intent.printed) > 1:
            return _FETCHED_OF_COMPOUND
        return _FETCHED_OF_JSON if bold == {LargeJson.name} else _FETCHED[intent.printed[0].kind]


def build(services: Services) -> Slot:
    return DeepSlot(
        services.shared(CodecRunner),
        partial(services.predictors.risk, CODEC),
        StoppedCuts(services.store),
    )


def _without_untrue_likeness(cut: Sequence[Candidate]) -> Sequence[Candidate]:
    """Where the middle goes too, the samples may go with it, so no marker may say "like ones shown"."""
    doubts = [fold.doubt for codec, fold in cut if codec == LongOutput.name]
    return [
        Candidate(codec, replace(fold, summary="", doubt=min(doubts)))
        if doubts and codec in (Dump.name, RepetitiveLog.name)
        else Candidate(codec, fold)
        for codec, fold in cut
    ]


def _around_task_terms(candidate: Candidate, result: NewResult) -> Iterator[Candidate]:
    """Split a fold so that the lines which name the task's own words stay."""
    fold, reading, terms = candidate.fold, result.reading, result.context.focus.task_terms
    text = "\n".join(reading.content[fold.start : fold.stop]) if fold.doubt else ""
    if not (named := [term for term in terms if term in text and term not in fold.summary]):
        yield candidate
    elif not fold.summary:
        free = (
            at
            for at in range(fold.start, fold.stop)
            if not any(term in reading.content[at] for term in named)
        )
        for start, stop in runs_of(free):
            if reading.size(start, stop) >= MIN_FOLD_LENGTH:
                yield Candidate(candidate.codec, replace(fold, start=start, stop=stop))
