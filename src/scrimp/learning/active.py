"""Which version answers each slot. A running proxy follows the registry, at the cost of one `stat` a slot."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.core.examples import CODEC, COMPACT, TIER
from scrimp.core.linear import LinearModel, shipped
from scrimp.core.questions import Answer, Content, Judge, Question
from scrimp.core.settings import Settings
from scrimp.features.route.tier import TierClassifier
from scrimp.features.tool_gate.chances import BY_RULES
from scrimp.judge.upstream import Access
from scrimp.learning.registry import RULES, Registry, RegistryFile
from scrimp.learning.remote import MonitoredJudge, configured_remote, remote_for

log = logging.getLogger(__name__)


def rules_of(slot: str) -> LinearModel:
    """Not for the tier, whose shipped model has another form."""
    return shipped(slot) if slot in (CODEC, COMPACT) else BY_RULES


@dataclass
class Line:
    """A slot's backends, in the order that they are tried."""

    remotes: dict[str, MonitoredJudge] = field(default_factory=dict)
    local: str = RULES  # it answers where they do not
    model: LinearModel | None = None
    problems: list[str] = field(default_factory=list)

    @cached_property
    def tier_model(self) -> Judge:
        return TierClassifier(self.model) if self.model else TierClassifier()


class Models:
    def __init__(self, home: Path, settings: Settings, access: Access | None = None) -> None:
        self.access = access or Access(settings.trusted_network)
        self._registry = Registry(home)
        self._lines: dict[str, tuple[object, Line]] = {}
        self._configured = configured_remote(settings.judge)

    @cached_property
    def configured_judge(self) -> Judge | None:
        """The judge that `judge.url` names. It alone answers the tier, whatever the registry says."""
        return remote_for(TIER, self._configured, self.access) if self._configured else None

    def line(self, slot: str) -> Line:
        stamp, (known, line) = self._registry.stamp(), self._lines.get(slot, (None, None))
        if line is None or known != stamp:
            line = self.load(slot)
            self._lines[slot] = stamp, line
            for problem in line.problems:
                log.warning("%s falls back to %s: %s", slot, next(iter(line.remotes), line.local), problem)
        return line

    def risk(self, slot: str) -> LinearModel:
        return self.line(slot).model or rules_of(slot)

    def tier_judge(self, *, local_only: bool) -> Judge:
        return TierJudge(self, local_only)

    def load(self, slot: str) -> Line:
        problems = []
        try:
            book = self._registry.read()
        except ScrimpError as error:
            book, problems = RegistryFile(), [str(error)]
        names = book.fallbacks(slot)
        line = Line(problems=problems)
        for name in names[: names.index(RULES)]:
            try:
                if name not in book.backends(slot):
                    raise ScrimpError(f"{name[:40]!r} is no backend of {slot}")
                if name in book.remotes:
                    line.remotes[name] = MonitoredJudge(remote_for(slot, book.remotes[name], self.access))
                    continue
                line.model, line.local = self._registry.load(slot, name), name
                break
            except ScrimpError as error:
                problems.append(str(error))
        return line

    def remotes(self, slot: str) -> Iterator[tuple[str, MonitoredJudge]]:
        """Those worth trying. Going on to the next says that one has failed."""
        for name, remote in self.line(slot).remotes.items():
            if not remote.is_resting:
                yield name, remote
                log.warning("%s falls back from %s: %s", slot, name, remote.fault)


@dataclass(frozen=True)
class TierJudge:
    models: Models
    local_only: bool = False

    def ask(self, state: Content, questions: Mapping[str, Question]) -> Mapping[str, Answer]:
        if not self.local_only and self.models.configured_judge:
            return self.models.configured_judge.ask(state, questions)
        for name, remote in () if self.local_only else self.models.remotes(TIER):
            answers = remote.ask(state, questions)
            if not remote.fault:
                return {key: replace(answer, version=name) for key, answer in answers.items()}
        return self.models.line(TIER).tier_model.ask(state, questions)
