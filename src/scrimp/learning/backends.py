"""Each slot's backends: which answers now, and how well each would."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from scrimp.core.examples import SLOTS, TIER, Example
from scrimp.core.questions import YesNo
from scrimp.core.settings import Settings
from scrimp.judge.text import as_text
from scrimp.judge.upstream import Access
from scrimp.learning.active import Models
from scrimp.learning.loop import Learning
from scrimp.learning.measuring import Measured, measure_local, measure_remote, with_enough_acts
from scrimp.learning.registry import RULES, Registry
from scrimp.learning.remote import Watched, remote_for
from scrimp.learning.shelving import shelve_heads
from scrimp.learning.texts import Texts
from scrimp.learning.training import Lesson, too_few_rows

_PROBE = "Hello.", {"probe": YesNo("Is this a greeting?")}
_MAX_SENT = 300  # examples, to a backend at a URL


class Standing(msgspec.Struct):
    slot: str
    active: str  # as the registry has it
    answering: str
    backends: list[str]
    pinned_by: str = ""  # the setting that outranks the registry
    problems: list[str] = []
    question: str = ""


def standings(home: Path, settings: Settings) -> list[Standing]:
    """A backend at a URL is tried with a fixed question."""
    book, models, found = Registry(home).read(), Models(home, settings), []
    for slot in SLOTS:
        line = models.load(slot)
        standing = Standing(slot, book.line(slot)[0], line.local, book.backends(slot), problems=line.problems)
        standing.pinned_by = _pinned_by(slot, settings)
        if slot == TIER and settings.judge.url:
            standing.answering = settings.judge.url
        else:
            healthy = (name for name, remote in line.remotes.items() if _is_up(name, remote, line.problems))
            standing.answering = next(healthy, line.local)
        found.append(standing)
    for slot, (answering, problems) in shelve_heads(home).items():
        question = as_text(book.questions[slot].get("instructions"))
        found.append(
            Standing(slot, book.line(slot)[0], answering, book.backends(slot), "", problems, question)
        )
    return found


def outranked(home: Path, settings: Settings, chosen: Mapping[str, str]) -> Iterator[str]:
    """Why a slot is not answered by the backend that was just chosen for it."""
    book = Registry(home).read()
    for slot, name in chosen.items():
        if setting := _pinned_by(slot, settings):
            yield f"{slot}: {setting} outranks the registry, so {name} waits until that is unset."
        elif (active := book.line(slot)[0]) != name:
            yield f"{slot}: {active} still answers; `scrimp models --measure` compares it with {name}."


def _pinned_by(slot: str, settings: Settings) -> str:
    if slot == TIER and settings.judge.url:
        return "judge.url"
    return f"learn.pin.{slot}" if slot in SLOTS and getattr(settings.learn.pin, slot) else ""


def _is_up(name: str, remote: Watched, problems: list[str]) -> bool:
    remote.ask(*_PROBE)
    problems += [f"{name} gives no answer ({remote.fault})"] if remote.fault else []
    return not remote.fault


def measure(learning: Learning, lesson: Lesson) -> list[Measured]:
    """Where a backend at a URL can be asked, all are scored on the same examples: the latest with text."""
    (learner, examples, _), book = lesson, learning.registry.read()
    names, settings = book.backends(learner.slot), learning.settings.learn
    with_text = _with_text(learning, examples)[-_MAX_SENT:] if book.remotes.keys() & names else []
    examples = with_text if len(with_text) >= settings.min_rows else examples
    found = []
    for name in names:
        if len(examples) < settings.min_rows:
            found.append(Measured(name, problem=too_few_rows(len(examples), settings)))
        elif name not in book.remotes:
            found.append(measure_local(learner, learning.registry, name, examples))
        elif examples is with_text:
            judge = remote_for(learner.slot, book.remotes[name], Access(learning.settings.trusted_network))
            found.append(measure_remote(learner, judge, name, examples))
        else:
            found.append(Measured(name, problem="too few rows have their text; run with --store-bodies"))
    return [one if one.backend == RULES else with_enough_acts(one, settings.min_per_answer) for one in found]


def _with_text(learning: Learning, examples: Sequence[Example]) -> list[Example]:
    texts, found = Texts(learning.store, learning.user), []
    decisions = {one.decision.id: one.decision for one in learning.settled}
    for one in sorted(examples, key=lambda one: (one.at, one.decision or 0)):
        state = texts.of(decisions[one.decision], one.subject) if one.decision else one.state
        found += [msgspec.structs.replace(one, state=state)] if state is not None else []
    return found
