"""Gather the files worth a closer look, and measure each signal on them."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass

from scrimp.graph.roles import Role
from scrimp.graph.search.calls import called_files
from scrimp.graph.search.lexical import Lexicon, Overlap
from scrimp.graph.search.phrases import phrase_scores
from scrimp.graph.search.pointers import Definer, Mention, defining_files, named_files
from scrimp.graph.search.query import Query

# Fitted by bench/localisation.py, so that a point of score is a factor of e in the odds.
WEIGHTS = {
    "text": 2.2,
    "title": 2.4,
    "path": 1.4,
    "symbols": 1.3,
    "phrases": 2.2,
    "defines": 1.3,
    "named": 2.6,
    "calls": 1.3,
}
_PRIORS = {Role.SOURCE: 1.0, Role.DATA: 0.6, Role.DOCS: 0.5, Role.TEST: 0.5, Role.BORROWED: 0.5}
_BY_WORDS = 80
_BY_DEFINITION = 20
_CALLERS = 5


@dataclass(frozen=True, slots=True)
class Candidate:
    file: int
    path: str
    prior: float  # from its role
    counts: bytes
    overlap: Overlap
    mention: Mention
    definer: Definer
    signals: dict[str, float]  # 0 for no evidence, about 1 for strong

    def score(self) -> float:
        return self.prior * sum(WEIGHTS[name] * value for name, value in self.signals.items())


def gather(db: sqlite3.Connection, query: Query, lexicon: Lexicon, at_least: int = 0) -> list[Candidate]:
    """Best first."""
    priors = _PRIORS | dict.fromkeys(query.wanted_roles, 1.0)
    named, definers = named_files(db, query), defining_files(db, query)
    strongest = sorted(definers, key=lambda file: -definers[file].strength)[:_BY_DEFINITION]
    candidates, phrases = {}, {}
    for file in {*lexicon.candidates(priors, max(at_least, _BY_WORDS)), *named, *strongest}:
        path, role, counts, phrases[file] = db.execute(
            "SELECT path, role, counts, phrases FROM files JOIN terms ON file = id WHERE id = ?", (file,)
        ).fetchone()
        mention, definer = named.get(file, Mention()), definers.get(file, Definer())
        signals = {"named": mention.strength, "defines": definer.strength}
        overlap = lexicon.overlap(counts)
        candidates[file] = Candidate(file, path, priors[role], counts, overlap, mention, definer, signals)
    if not candidates:
        return []
    for name in candidates[file].overlap.scores:
        _add_signal(candidates, name, {file: each.overlap.scores[name] for file, each in candidates.items()})
    in_order = phrase_scores(query, list(phrases.values()))
    _add_signal(candidates, "phrases", dict(zip(phrases, in_order, strict=True)))
    leaders = _ranked(candidates)[:_CALLERS]
    callers = {each.file: each.score() / leaders[0].score() for each in leaders if each.score()}
    _add_signal(candidates, "calls", called_files(db, callers, candidates))
    return _ranked(candidates)


def _add_signal(candidates: Mapping[int, Candidate], name: str, scores: Mapping[int, float]) -> None:
    """These scores have no scale of their own, so the best one becomes 1."""
    best = max((candidates[file].prior * score for file, score in scores.items()), default=0) or 1.0
    for file, each in candidates.items():
        each.signals[name] = float(scores.get(file, 0) / best)


def _ranked(candidates: Mapping[int, Candidate]) -> list[Candidate]:
    return sorted(candidates.values(), key=lambda each: (-round(each.score(), 6), each.path))
