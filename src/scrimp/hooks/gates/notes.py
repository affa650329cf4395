"""Gate 7: which of the project's notes matter to this prompt. They are named, never pasted."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import NamedTuple

from scrimp.core.questions import Choice, Judge
from scrimp.hooks.gates.ruling import Ruling, act, leave, listed

GATE = "notes"
_MAX_NAMED, _SHORTLIST = 2, 8
_LEAST_SCORE = 0.8


class Note(NamedTuple):
    opening: str
    score: float  # by the words that it shares with the prompt, from 0 to 1


class Reason(StrEnum):
    RELEVANT = "relevant"
    NONE_RELEVANT = "none_relevant"


def is_news(path: str, prompt: str, known: Collection[str]) -> bool:
    return path not in known and path.rpartition("/")[2] not in prompt


def decide(
    prompt: str, notes: Mapping[str, Note], known: Collection[str], judge: Judge | None = None
) -> tuple[Ruling, list[str]]:
    """With the paths that it names. Shared words propose; the judge, if there is one, must agree."""
    fresh = [path for path in notes if is_news(path, prompt, known)]
    ranked = sorted(fresh, key=lambda path: notes[path].score, reverse=True)[:_SHORTLIST]
    strong = [path for path in ranked if notes[path].score >= _LEAST_SCORE]
    if judge and strong and len(ranked) > 1:
        # Numbers for labels, since the judge records them.
        options = {str(at): notes[path].opening for at, path in enumerate(ranked)}
        answer = judge.ask(prompt, {GATE: Choice("Which note bears on the request?", options)})[GATE]
        if not answer.abstained:
            agreed = [path for path in strong if answer.clears() and path == ranked[int(answer.choice)]]
            return _naming(agreed, len(fresh)).by_judge(answer), agreed
    return _naming(strong[:_MAX_NAMED], len(fresh)), strong[:_MAX_NAMED]


def _naming(paths: list[str], candidates: int) -> Ruling:
    if not paths:
        return leave(GATE, Reason.NONE_RELEVANT, candidates=candidates)
    words = f"these notes of the project may bear on the request: {listed(paths)}."
    return act(GATE, "name", Reason.RELEVANT, words, candidates=candidates, named=len(paths))
