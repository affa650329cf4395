"""Rank files for a query: gather candidates, weigh their signals, and say why each is there."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scrimp.graph.files import FileRole
from scrimp.graph.lexical import Lexicon, Overlap, phrase_scores
from scrimp.graph.query import Query
from scrimp.graph.references import Definer, Mention, called_files, defining_files, named_files
from scrimp.graph.results import Match, Ranking, Symbol

_SYMBOLS_SHOWN = 3
_WORDS_SHOWN = 4
_CALLED_OFTEN = 0.5
_CONFIDENT_SHARE = 0.5  # of the odds, among all candidates
_CONFIDENT_COVERAGE = 0.6
_CONFIDENT_TERMS = 3

# Fitted by bench/localisation.py, so that a point of score is a factor of e in the odds.
WEIGHTS = {
    "text": 2.2,  # BM25 of the query against the file's text
    "title": 2.4,  # the same, for the query's first line
    "path": 1.4,  # BM25 against the file's path
    "symbols": 1.3,  # the first line against the names that the file defines
    "phrases": 2.2,  # two words in a row, as in a quoted message
    "defines": 1.3,  # the file defines a name that the query writes as code
    "named": 2.6,  # the query holds the file's path, in prose, a link or a stack frame
    "calls": 1.3,  # the best files reference what this one defines
}
_PRIORS = {
    FileRole.SOURCE: 1.0,
    FileRole.DATA: 0.6,
    FileRole.DOCS: 0.5,
    FileRole.TEST: 0.5,
    FileRole.BORROWED: 0.5,
}
_BY_WORDS = 80
_BY_DEFINITION = 20
_CALLERS = 5


def rank_files(db: sqlite3.Connection, query: Query, top: int) -> Ranking:
    if not query.weights:
        return Ranking((), confident=False)
    lexicon = Lexicon(db, query)
    ranked = [each for each in score_files(db, query, lexicon, top) if each.score()]
    matches = tuple(
        Match(each.path, round(each.score(), 3), _why(each, query), _symbols(db, each, lexicon))
        for each in ranked[:top]
    )
    return Ranking(matches, _is_confident(ranked))


def _is_confident(ranked: list[ScoredFile]) -> bool:
    """Whether the first file leads clearly and shares enough with the query. Small talk has a leader too."""
    if not ranked:
        return False
    first = ranked[0]
    share = 1 / sum(math.exp(each.score() - first.score()) for each in ranked)
    substance = len(first.overlap.body_terms) >= _CONFIDENT_TERMS
    return share >= _CONFIDENT_SHARE and substance and first.overlap.coverage >= _CONFIDENT_COVERAGE


def _why(candidate: ScoredFile, query: Query) -> str:
    def spelled(terms: Iterable[str]) -> str:
        return ", ".join(
            list(dict.fromkeys(query.spellings.get(term, term) for term in terms))[:_WORDS_SHOWN]
        )

    overlap, defined = candidate.overlap, list(candidate.definer.symbols.values())
    reasons = (
        candidate.mention.reason,
        defined and f"defines {', '.join(defined[:_SYMBOLS_SHOWN])}",
        overlap.path_terms and f"path matches {spelled(overlap.path_terms)}",
        overlap.body_terms and f"mentions {spelled(overlap.body_terms)}",
        candidate.signals["calls"] >= _CALLED_OFTEN and "called by the best matches",
    )
    return "; ".join(str(reason) for reason in reasons if reason)


def _symbols(db: sqlite3.Connection, candidate: ScoredFile, lexicon: Lexicon) -> tuple[Symbol, ...]:
    numbers = dict.fromkeys([*list(candidate.definer.symbols)[:1], *lexicon.best_symbols(candidate.counts)])
    select = "SELECT name, kind, first_line, last_line FROM symbols WHERE file = ? AND number = ?"
    return tuple(
        Symbol(*db.execute(select, (candidate.file, number)).fetchone())
        for number in list(numbers)[:_SYMBOLS_SHOWN]
    )


@dataclass(frozen=True, slots=True)
class ScoredFile:
    """A candidate, with the signals that were measured on it."""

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


def score_files(
    db: sqlite3.Connection, query: Query, lexicon: Lexicon, at_least: int = 0
) -> list[ScoredFile]:
    """The files worth a closer look, with every signal measured, best first."""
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
        candidates[file] = ScoredFile(file, path, priors[role], counts, overlap, mention, definer, signals)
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


def _add_signal(candidates: Mapping[int, ScoredFile], name: str, scores: Mapping[int, float]) -> None:
    """Record a signal that has no scale of its own: the best score becomes 1."""
    best = max((candidates[file].prior * score for file, score in scores.items()), default=0) or 1.0
    for file, each in candidates.items():
        each.signals[name] = float(scores.get(file, 0) / best)


def _ranked(candidates: Mapping[int, ScoredFile]) -> list[ScoredFile]:
    return sorted(candidates.values(), key=lambda each: (-round(each.score(), 6), each.path))
