"""Keep the judge's shelf of heads as the registry has it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Question
from scrimp.judge.heads import Head, HeadShelf
from scrimp.judge.wire.requests import read_question
from scrimp.learning.registry import RULES, Registry


def shelve_heads(home: Path) -> dict[str, tuple[str, list[str]]]:
    """Returns the version that answers each question, and why those before it do not."""
    registry, shelf, standing = Registry(home), HeadShelf(home), {}
    book = registry.read()
    for slot, written in book.questions.items():
        question, answering, problems = read_question(written), RULES, []
        for name in book.line(slot)[:-1]:
            try:
                _install(shelf, question, registry.load(slot, name, Head))
            except ScrimpError as error:
                problems.append(str(error))
            else:
                answering = name
                break
        else:
            shelf.remove(question)
        standing[slot] = answering, problems
    return standing


def _install(shelf: HeadShelf, question: Question, head: Head) -> None:
    with suppress(ScrimpError):
        if shelf.find(question) == head:
            return
    shelf.install(question, head)
