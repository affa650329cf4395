"""The learning loop of one home and one user, put together from its store, registry and settings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from scrimp.core.examples import SLOTS, TIER, Attempt, Example, Source
from scrimp.core.runs import LOCAL_USER
from scrimp.core.settings import Settings, load_settings
from scrimp.judge.wire import write_question
from scrimp.learning.active import rules_of
from scrimp.learning.folds import distinct
from scrimp.learning.learner import Learner
from scrimp.learning.linear import RiskLearner, TierLearner
from scrimp.learning.registry import Registry
from scrimp.learning.rows import Row
from scrimp.learning.shelving import shelve_heads
from scrimp.learning.traffic import Settled, Traffic
from scrimp.learning.training import Lesson, Trainer
from scrimp.providers.prices import PriceBook
from scrimp.store import open_store, read_store
from scrimp.store.store import Store

_MAX_EXAMPLES = 20_000  # of a slot; the latest


@dataclass
class Learning:
    store: Store
    settings: Settings
    user: str = LOCAL_USER

    @classmethod
    def open(
        cls, home: Path, store: str | None = None, user: str | None = None, *, may_create: bool = False
    ) -> Learning:
        """Even with `may_create`, a `store` that is named must exist, since it may be mistyped."""
        settings = load_settings(home, {"store": store})
        opened = (open_store if may_create and not store else read_store)(home, settings.store)
        return cls(opened, settings, opened.team.users(user)[0] if user else LOCAL_USER)

    @cached_property
    def prices(self) -> PriceBook:
        return PriceBook(self.store.home, self.settings.pricing)

    @property
    def registry(self) -> Registry:
        return Registry(self.store.home)

    @property
    def trainer(self) -> Trainer:
        return Trainer(self.registry, self.store.training, self.user, self.settings.learn)

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self.store, self.user, self.prices)

    @cached_property
    def settled(self) -> list[Settled]:
        """The decisions that traffic or a person can say something of."""
        return [one for one in self.traffic.settled() if one.label or one.is_open]

    def write_labels(self) -> int:
        """Returns how many are new or have changed."""
        known = self.traffic.labels
        new = {
            one.decision.id: one.label
            for one in self.settled
            if one.label and (old := known.get(one.decision.id)) != one.label
            if not (old and old.source is Source.PERSON)
        }
        # Dated as its decision, which a later label would keep from being purged.
        self.store.feedback.add(self.user, new, {one.decision.id: one.decision.at for one in self.settled})
        known.update(new)
        return len(new)

    def examples(self) -> list[Example]:
        """Where the proxy saw what a transcript shows too, its own record counts."""
        own = [example for one in self.settled for example in one.examples]
        own.sort(key=lambda example: example.source is not Source.PERSON)
        return distinct([*own, *self.store.training.examples(self.user)])

    def learner(self, slot: str) -> Learner[Any]:
        return (
            TierLearner.at(self.settings.route.confidence)
            if slot == TIER
            else RiskLearner(slot, rules_of(slot))
        )

    def lessons(self) -> list[Lesson]:
        examples = sorted(self.examples(), key=lambda one: one.at)
        return [
            Lesson(self.learner(slot), [one for one in examples if one.slot == slot][-_MAX_EXAMPLES:])
            for slot in SLOTS
        ]

    def lessons_in(self, rows: Sequence[Row]) -> list[Lesson]:
        from scrimp.learning.heads import HeadLearner, Reader  # numpy and the tokenizer

        by_slot: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            by_slot[row.example.slot].append(row)
        reader, lessons = Reader(self.store.home, self.settings.judge), []
        for slot, own in by_slot.items():
            examples, question = [row.example for row in own], own[0].question
            if slot == TIER:
                lessons.append(Lesson(self.learner(slot), examples))
            else:
                lessons.append(
                    Lesson(HeadLearner(reader, question, examples), examples, write_question(question))
                )
        return lessons

    def retrain(
        self, lessons: Sequence[Lesson], progress: Callable[[str], None] = lambda _: None
    ) -> list[Attempt]:
        attempts = self.trainer.run(lessons, progress)
        shelve_heads(self.store.home)
        return attempts
