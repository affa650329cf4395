"""Note, as traffic passes, what became of withheld text and hidden tools. No text is kept.

A request causes a write only when it shows a signal.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile

from scrimp.codecs.focus import names_in
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import unwrap
from scrimp.core.conversation import Message, Role
from scrimp.core.examples import LabelSource
from scrimp.core.features import Feature, Recovery
from scrimp.core.references import REF_PATTERN, split_lines
from scrimp.engine.context import Context
from scrimp.engine.history import History, ResultEntry, cut_subject, stub_subject, tool_subject
from scrimp.engine.visible import Visible
from scrimp.features.tool_gate.chances import is_core
from scrimp.learning.evidence import quotes_in, text_without, written_in
from scrimp.store.errors import StoreError
from scrimp.store.feedback import Feedback

Signal = tuple[str, LabelSource]

_REF = re.compile(REF_PATTERN)
_RESULTS_LOOKED_BACK = 300
_MAX_REPLY_LENGTH = 20_000
_MAX_SEARCHED = 3_000_000  # characters, times the traces that are looked for in them
_MAX_TRACES = 24
_MAX_CHECKS = 4  # each reads the whole history


class _Noted(set[str]):
    """The subjects of one history whose signal is stored already."""


class OutcomeTracker:
    """Stores each signal that the model needed something which was hidden from it."""

    def __init__(self, feedback: Feedback) -> None:
        self._feedback = feedback

    def observe(self, context: Context) -> None:
        history = context.history
        if history.saved or history.potential or context.recovery.recovery is not Recovery.NONE:
            noted = history.attached(_Noted)
            if signals := {
                subject: signal for subject, signal in _signals(context, noted) if subject not in noted
            }:
                with suppress(StoreError):  # the request's own write will report it
                    self._feedback.note(context.run.user, signals.items(), context.at)
                    noted.update(signals)


def _signals(context: Context, noted: set[str]) -> Iterator[Signal]:
    """Find the signals in the latest reply. The surer ones come last, and so prevail."""
    history, end = context.history, context.history.answered
    backwards = (history.messages[index] for index in range(end - 1, -1, -1))
    reply = list(takewhile(lambda message: message.role is Role.ASSISTANT, backwards))
    written = "\n".join(map(written_in, reply))[:_MAX_REPLY_LENGTH]
    yield from _tools_called(history, reply)
    latest = reversed(history.results[-_RESULTS_LOOKED_BACK:])
    if watched := [entry for entry in latest if _may_be_missed(entry) and _subject(entry) not in noted]:
        yield from _quoted(history, watched, written, before=end - len(reply))
        yield from _read_again(history, watched, context.new_results)
    for ref in set(_REF.findall(written)):
        holders = (
            entry
            for entry in history.edited
            if ref in (entry.pin and entry.pin.ref, entry.stub and entry.stub.ref)
        )
        # Text that another thread withheld, as before a compaction, is known only by its reference.
        yield from ((subject, LabelSource.RECOVERED) for subject in [*map(_subject, holders)] or [ref])


def _tools_called(history: History, reply: Sequence[Message]) -> Iterator[Signal]:
    for turn in takewhile(lambda turn: turn.step == 0, history.turns):
        if turn.pin and Feature.TOOL_GATE in turn.pin.saved | turn.pin.potential:
            called = (call.name for message in reply for call in message.calls if not is_core(call.name))
            yield from ((tool_subject(turn, name), LabelSource.TOOL_CALLED) for name in called)


def _quoted(history: History, watched: Sequence[ResultEntry], written: str, before: int) -> Iterator[Signal]:
    names = sorted(names_in(written).difference(Visible.of(history, before).names))
    traces = names[:_MAX_TRACES] + sorted(quotes_in(written), key=len, reverse=True)[:_MAX_TRACES]
    room, checks = _MAX_SEARCHED, 0
    for entry in watched if traces else ():
        if room < 0 or checks >= _MAX_CHECKS:
            return
        room -= len(entry.result.text) * len(traces)
        if found := [trace for trace in traces if trace in entry.result.text]:
            kept = _as_sent(entry)
            for trace in islice((trace for trace in found if trace not in kept), 2):
                checks += 1
                if not _is_shown(history, trace, before):
                    yield _subject(entry), LabelSource.QUOTED
                    break


def _is_shown(history: History, trace: str, before: int) -> bool:
    holders = (
        entry for entry in reversed(history.results) if entry.index < before and trace in entry.result.text
    )
    return any(trace in _as_sent(entry) for entry in holders) or any(
        trace in written_in(message) for message in reversed(history.messages[:before])
    )


def _read_again(
    history: History, watched: Sequence[ResultEntry], fresh: Sequence[ResultEntry]
) -> Iterator[Signal]:
    """Find withheld text that was read again. Where all was shown, a second read has other reasons."""
    for later in fresh:
        paths = set(later.intent.paths) if Kind.READ in later.intent.kinds else set()
        for entry in watched:
            if entry.is_withheld and (paths.intersection(entry.intent.paths) or _is_repeated(later, entry)):
                since = (
                    other for other in history.results[-_RESULTS_LOOKED_BACK:] if other.index > entry.index
                )
                if not any(other.intent.edited_paths for other in since) and _brings_back(later, entry):
                    yield _subject(entry), LabelSource.READ_AGAIN


def _is_repeated(later: ResultEntry, entry: ResultEntry) -> bool:
    return later.result.digest == entry.result.digest and later.is_same_call(entry)


def _brings_back(later: ResultEntry, entry: ResultEntry) -> bool:
    lines = split_lines(unwrap(entry.result.text).text)
    hidden = {line for first, last in _gaps(entry) for line in lines[first - 1 : last] if line.strip()}
    return not hidden.isdisjoint(split_lines(later.result.text))


def _may_be_missed(entry: ResultEntry) -> bool:
    """Tell whether text is out of view. A fold of repeats leaves a gap too, but its text is in view."""
    return bool(_gaps(entry)) and (entry.is_withheld or entry.shown is None)


def _gaps(entry: ResultEntry) -> Sequence[tuple[int, int]]:
    return [(1, len(entry.result.text))] if entry.stub else entry.pin.gaps if entry.pin else ()


def _as_sent(entry: ResultEntry) -> str:
    return "" if entry.stub else text_without(entry, _gaps(entry))


def _subject(entry: ResultEntry) -> str:
    return stub_subject(entry) if entry.stub else cut_subject(entry)
