"""The registry's side of `scrimp models`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from scrimp.cli.output import dollars, print_rows, printable, slot_name, state
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import validate
from scrimp.learning.backends import Standing
from scrimp.learning.measuring import Measured, pick
from scrimp.learning.registry import RULES, Book, Registry, Remote


def add(home: Path, name: str, url: str | None, key_variable: str | None) -> None:
    if not url:
        raise ScrimpError("--add needs --url: a System One base URL, or one that ends in /score")
    judge = validate({"judge": {"url": url, "key_variable": key_variable}}, "--add").judge
    with Registry(home).changing() as book:
        book.add(name, Remote(url, judge.url_model, key_variable))


def use(home: Path, name: str, slot: str | None) -> None:
    """With no slot, every slot that has this backend."""
    with Registry(home).changing() as book:
        slots = [_slot(book, slot)] if slot else book.slots
        if not (chosen := {one: name for one in slots if name in book.backends(one)}):
            known = dict.fromkeys(backend for one in slots for backend in book.backends(one))
            raise ScrimpError(
                f"{slot or 'scrimp'} has no backend {name[:40]!r}; choose from {', '.join(known)}"
            )
        book.use(chosen)


def roll_back(home: Path, slot: str | None) -> None:
    with Registry(home).changing() as book:
        book.roll_back(slot and _slot(book, slot))


def use_the_best(home: Path, measured: Mapping[str, Sequence[Measured]], budget_ms: float) -> None:
    chosen = {slot: name for slot, found in measured.items() if (name := pick(found, budget_ms))}
    with Registry(home).changing() as book:
        book.use(chosen)


def print_standings(found: Sequence[Standing]) -> None:
    rows = []
    for one in found:
        notes = [f"{one.pinned_by} outranks the registry's {one.active}"] if one.pinned_by else []
        notes += [f"{state('fell back', 'warn')}: {printable(problem)}" for problem in one.problems]
        if others := [name for name in one.backends if name not in (one.answering, RULES)]:
            notes.append(f"also has {', '.join(others)}")
        rows.append((slot_name(one.slot, one.question), "; ".join([one.answering, *notes])))
    print_rows(rows, "What answers each slot", align="<")


def print_measured(measured: Mapping[str, Sequence[Measured]]) -> None:
    for slot, found in measured.items():
        name = slot_name(slot)
        title = next((f"{name}, on {one.scores.rows:,} rows" for one in found if one.scores), name)
        print_rows([(one.backend, _describe(one)) for one in found], title, align="<")


def _describe(measured: Measured) -> str:
    scores = measured.scores
    if measured.problem or not scores:
        return f"{state('unmeasured', 'warn')}: {printable(measured.problem)}"
    acts = (
        f"precision {scores.precision:.2f} of {scores.acted:,}"
        if scores.precision is not None
        else "never acts"
    )
    worth = f"accuracy {scores.accuracy:.2f}" if scores.net_usd is None else f"net {dollars(scores.net_usd)}"
    return f"{acts}, {worth}, {measured.latency_ms:.2f} ms"


def _slot(book: Book, typed: str) -> str:
    """A judge's slot may be named by its start."""
    found = [
        slot for slot in book.slots if slot == typed or (slot in book.questions and slot.startswith(typed))
    ]
    if len(found) != 1:
        raise ScrimpError(f"{typed[:40]!r} is not one slot; `scrimp models` lists them")
    return found[0]
