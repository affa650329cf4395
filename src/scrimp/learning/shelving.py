"""Keep the judge's shelf of heads as the registry has it."""

from __future__ import annotations

from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.judge.heads import HeadStore
from scrimp.judge.wire import read_question
from scrimp.learning.registry import RULES, Registry


def shelve_heads(home: Path) -> dict[str, tuple[str, list[str]]]:
    """Returns the version that answers each question, and why those before it do not."""
    registry, shelf, standing = Registry(home), HeadStore(home), {}
    book = registry.read()
    for slot, written in book.questions.items():
        question, answering, problems = read_question(written), RULES, []
        for name in book.line(slot)[:-1]:
            try:
                shelf.install(question, registry.load_head(slot, name))
            except ScrimpError as error:
                problems.append(str(error))
            else:
                answering = name
                break
        else:
            shelf.remove(question)
        standing[slot] = answering, problems
    return standing
