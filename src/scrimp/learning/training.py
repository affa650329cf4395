"""Decide whether to train, train, and promote only what wins on rows that it had not seen."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.core.examples import Attempt, Example, Result
from scrimp.core.settings import LearnSettings
from scrimp.learning.learner import Learner, answers_of, cross_validated
from scrimp.learning.registry import RULES, Registry
from scrimp.learning.scoring import Answered, lead
from scrimp.store.training import Training

_DAY = 86_400
_FEWEST_CONVERSATIONS = 3
# In standard errors. Labels that are noise still beat a confident rival, by teaching a model to doubt.
_LEAD_OVER_BASE_RATE = 2.5
_LEAD_IN_DOLLARS = 2.0  # a few recoveries decide them, and in replays a smaller lead did not last


class Lesson(NamedTuple):
    learner: Learner[Any]
    examples: Sequence[Example]
    question: dict[str, object] | None = None  # of a judge slot, as the wire has it


class Readiness(msgspec.Struct, frozen=True):
    slot: str
    rows: int
    new_rows: int
    can_train: bool
    is_worth_it: bool
    reason: str


@dataclass(frozen=True)
class Trainer:
    registry: Registry
    log: Training
    user: str
    settings: LearnSettings

    def readiness(self, lessons: Sequence[Lesson]) -> list[Readiness]:
        ran = (Result.PROMOTED, Result.NOT_PROMOTED)
        last = {one.slot: one for one in self.log.attempts(self.user) if one.result in ran}
        return [self._readiness(lesson, last.get(lesson.learner.slot)) for lesson in lessons]

    def run(
        self, lessons: Sequence[Lesson], progress: Callable[[str], None] = lambda _: None
    ) -> list[Attempt]:
        """Nothing is promoted before all is trained, so a run that is killed changes no answer."""
        at, version, attempts = time.time(), None, []
        for lesson in lessons:
            attempt = Attempt(
                at=at, slot=lesson.learner.slot, rows=len(lesson.examples), result=Result.STARTED
            )
            if shortfall := self._shortfall(lesson):
                attempts.append(replace(attempt, result=Result.REFUSED, reason=shortfall))
                continue
            version = version or self._reserve()
            self.log.record(self.user, attempt := replace(attempt, version=version))
            progress(attempt.slot)
            attempts.append(self._train(lesson, attempt, version))
        winners = [one for one, end in zip(lessons, attempts, strict=True) if end.result is Result.PROMOTED]
        if version and winners:
            self._promote(winners, version)
        self.log.record(self.user, *attempts)
        return attempts

    def _readiness(self, lesson: Lesson, last: Attempt | None) -> Readiness:
        rows, settings = len(lesson.examples), self.settings
        new = max(rows - last.rows, sum(one.at > last.at for one in lesson.examples)) if last else rows
        reason = shortfall = self._shortfall(lesson)
        if not reason and new < settings.min_new_rows:
            reason = f"{new} of {settings.min_new_rows} new rows since the last run (learn.min_new_rows)"
        if not reason and last and (days := (time.time() - last.at) / _DAY) < settings.min_days:
            reason = f"{days:.1f} of {settings.min_days:g} days since the last run (learn.min_days)"
        return Readiness(lesson.learner.slot, rows, new, not shortfall, not reason, reason)

    def _shortfall(self, lesson: Lesson) -> str:
        examples, least = lesson.examples, self.settings.min_per_answer
        if len(examples) < self.settings.min_rows:
            return too_few_rows(len(examples), self.settings)
        counts = Counter(one.label for one in examples)
        if len(lesson.learner.labels) < 2:
            return "the question has one answer"
        if counts[rarest := min(lesson.learner.labels, key=counts.__getitem__)] < least:
            return f"{counts[rarest]} of {least} rows that answer {rarest[:40]!r} (learn.min_per_answer)"
        if len({one.conversation for one in examples}) < _FEWEST_CONVERSATIONS:
            return f"holding rows out takes {_FEWEST_CONVERSATIONS} conversations"
        return ""

    def _reserve(self) -> str:
        with self.registry.changing() as book:
            return book.next_version()

    def _train(self, lesson: Lesson, attempt: Attempt, version: str) -> Attempt:
        learner, examples = lesson.learner, lesson.examples
        try:
            name, rival = self._rival(lesson)
            own = cross_validated(learner, examples)
        except ScrimpError as error:
            self.log.record(self.user, replace(attempt, result=Result.REFUSED, reason=str(error)))
            raise
        scores, rival_scores = own.scores(learner.gate), rival.scores(learner.gate)
        attempt = replace(attempt, rival=name, scores=scores, rival_scores=rival_scores)
        if objection := objection_to(own, rival):
            return replace(attempt, result=Result.NOT_PROMOTED, reason=objection)
        held_out = {one.key: shares for one, shares in zip(examples, own.shares, strict=True)}
        self.registry.save(learner.slot, version, learner.fit(examples, version), held_out)
        return replace(attempt, result=Result.PROMOTED)

    def _rival(self, lesson: Lesson) -> tuple[str, Answered]:
        """The active version, or what it has fallen back to."""
        learner, book = lesson.learner, self.registry.read()
        for name in book.line(learner.slot)[:-1]:
            try:
                return name, answers_of(learner, self.registry, name, lesson.examples)
            except ScrimpError:
                continue
        return RULES, answers_of(learner, self.registry, RULES, lesson.examples)

    def _promote(self, winners: Sequence[Lesson], version: str) -> None:
        with self.registry.changing() as book:
            for learner, _, question in winners:
                book.learned.setdefault(learner.slot, []).append(version)
                if question:
                    book.questions[learner.slot] = question
            # The user chose a backend at a URL, and the new version was not compared with it.
            slots = (one.learner.slot for one in winners)
            book.use({slot: version for slot in slots if book.line(slot)[0] not in book.remotes})


def too_few_rows(count: int, settings: LearnSettings) -> str:
    return f"{count} of {settings.min_rows} rows (learn.min_rows)"


def objection_to(own: Answered, rival: Answered) -> str:
    if lead(own.by_base_rate().losses(), own.losses()) < _LEAD_OVER_BASE_RATE:
        return "it does no better than a guess by how common each answer is"
    if own.has_stakes and lead(own.dollars(), rival.dollars()) < _LEAD_IN_DOLLARS:
        return "it does not clearly save more than the active version"
    if not own.has_stakes and own.scores(1).accuracy < rival.scores(1).accuracy:
        return "it is right less often than the active version"
    return "" if own.is_clearly_better(rival) else "its lead over the active version may be chance"
