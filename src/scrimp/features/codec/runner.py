"""Run the codecs on one result, under a deadline, and keep a failing one from doing harm."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from scrimp.codecs.focus import Focus
from scrimp.codecs.fold import Codec, Fold, runs_of
from scrimp.codecs.noise import NOISE_CODECS
from scrimp.codecs.reading import Reading
from scrimp.core.plugins import plugin_codecs
from scrimp.engine.planner import Reason

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 0.25  # of this thread's processor time, so that a busy machine decides alike
FAILURES_TO_SWITCH_OFF = 3
MIN_FOLD_LENGTH = 80  # characters


class Candidate(NamedTuple):
    codec: str
    fold: Fold


class Trouble(NamedTuple):
    codec: str
    reason: Reason


class CodecRunner:
    """Runs codecs, and switches off one that keeps failing."""

    def __init__(self) -> None:
        self.plugins: Sequence[Codec] = plugin_codecs()
        self._failures: Counter[str] = Counter()  # in a row

    def switched_off(self) -> list[str]:
        """Until the proxy is started again."""
        return [name for name, count in self._failures.items() if count >= FAILURES_TO_SWITCH_OFF]

    def candidates(
        self, codecs: Sequence[Codec], reading: Reading, focus: Focus, repeated: Iterable[Fold]
    ) -> tuple[list[Candidate], list[Trouble]]:
        """Return the folds on offer. No two overlap, and none holds a frame or a line of `repeated`."""
        taken = bytearray(b"\1") * len(reading.lines)
        taken[reading.body.start : reading.body.stop] = bytes(len(reading.body))
        for fold in repeated:
            for start, stop in ((max(fold.start - 1, 0), fold.stop), fold.source):
                taken[start:stop] = b"\1" * (stop - start)
        found: list[Candidate] = []
        troubles: list[Trouble] = []
        deadline = time.thread_time() + DEADLINE_SECONDS
        for codec in codecs:
            if len(reading.text) > codec.largest or self._failures[codec.name] >= FAILURES_TO_SWITCH_OFF:
                continue
            folds = self._run(codec, reading, focus, deadline)
            if isinstance(folds, Reason):
                troubles.append(self._note_failure(codec.name, folds))
                if folds is Reason.DEADLINE:
                    break
            else:
                self._failures[codec.name] = 0
                found += [
                    Candidate(codec.name, part)
                    for fold in folds
                    for part in _claim(fold, reading, taken, codec in NOISE_CODECS)
                ]
        return found, troubles

    def _run(self, codec: Codec, reading: Reading, focus: Focus, deadline: float) -> list[Fold] | Reason:
        folds = []
        try:
            for fold in codec.folds(reading, focus):
                if not 0 <= fold.start <= fold.stop <= len(reading.lines):
                    raise IndexError("a fold lies outside the result")
                folds.append(replace(fold, withholds=True, needs=b""))
                if time.thread_time() > deadline:
                    return Reason.DEADLINE
        except (Exception, SystemExit) as error:  # noqa: BLE001 - fail open
            log.warning("codec %s failed: %s", codec.name, type(error).__name__)  # its message may quote text
            return Reason.CODEC_FAILED
        return folds if time.thread_time() <= deadline else Reason.DEADLINE

    def _note_failure(self, codec: str, reason: Reason) -> Trouble:
        self._failures[codec] += 1
        if self._failures[codec] < FAILURES_TO_SWITCH_OFF:
            return Trouble(codec, reason)
        log.warning("codec %s failed %d times in a row, and is switched off", codec, FAILURES_TO_SWITCH_OFF)
        return Trouble(codec, Reason.CODEC_SWITCHED_OFF)


def _claim(fold: Fold, reading: Reading, taken: bytearray, is_recognised: bool) -> Iterator[Fold]:
    """Yield the parts of a fold that are free to take. Unless it is recognised noise, failures stay too."""
    failures = frozenset() if is_recognised or fold.quotes_failures else reading.failures
    free = (at for at in range(fold.start, fold.stop) if not taken[at] and at not in failures)
    for start, stop in list(runs_of(free)):
        # A small fold is worth having where it joins its neighbour under one marker.
        is_whole = (start, stop) == (fold.start, fold.stop)
        if is_whole or (not fold.summary and reading.size(start, stop) >= MIN_FOLD_LENGTH):
            taken[start:stop] = b"\1" * (stop - start)
            yield replace(fold, start=start, stop=stop)
