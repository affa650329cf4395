"""Add the signals up, and say why."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from scrimp.graph.results import Match, Ranking, Symbol
from scrimp.graph.roles import Role
from scrimp.graph.search.lexical import Lexicon, Overlap
from scrimp.graph.search.pointers import Definer, defining_files, named_files, traceback_files
from scrimp.graph.search.query import Query

# Each signal lies between 0 and 1. bench/localisation.py shows what each adds.
WEIGHTS = {
    "text": 1.0,
    "path": 0.4,
    "symbols": 0.3,
    "definition": 0.5,
    "defines": 0.4,
    "named": 0.5,
    "traceback": 0.4,
}
_PRIORS = {Role.SOURCE: 1.0, Role.DATA: 0.6, Role.DOCS: 0.5, Role.TEST: 0.5, Role.BORROWED: 0.5}
_CANDIDATES = 80
_SYMBOLS_SHOWN = 3
_CONFIDENT_LEAD = 0.15  # over the second file, as a share of the first one's score
_CONFIDENT_COVERAGE = 0.5
_CONFIDENT_TERMS = 3


@dataclass(slots=True)
class _Candidate:
    file: int
    path: str
    prior: float
    overlap: Overlap
    definer: Definer
    signals: dict[str, float]
    score: float = 0.0


def rank_files(db: sqlite3.Connection, query: Query, top: int, without: Collection[str]) -> Ranking:
    if not query.weights:
        return Ranking((), confident=False)
    flat = Role if "role" in without else query.wanted_roles
    candidates = _gather(db, query, _PRIORS | dict.fromkeys(flat, 1.0), max(top, _CANDIDATES))
    for each in candidates:
        strengths = (WEIGHTS[name] * value for name, value in each.signals.items() if name not in without)
        each.score = round(float(each.prior * sum(strengths)), 4)
    ranked = sorted((each for each in candidates if each.score), key=lambda each: (-each.score, each.path))
    matches = tuple(
        Match(each.path, each.score, _why(each, query), _symbols(db, each)) for each in ranked[:top]
    )
    return Ranking(matches, _is_confident(ranked))


def _gather(db: sqlite3.Connection, query: Query, priors: dict[Role, float], limit: int) -> list[_Candidate]:
    lexicon = Lexicon(db, query)
    named, frames, definers = named_files(db, query), traceback_files(db, query), defining_files(db, query)
    strongest = sorted(definers, key=lambda file: -definers[file].strength)[: _CANDIDATES // 4]
    candidates = []
    for file in {*lexicon.candidates(priors, limit), *named, *frames, *strongest}:
        path, role, counts = db.execute(
            "SELECT path, role, counts FROM files JOIN term_counts ON file = id WHERE id = ?", (file,)
        ).fetchone()
        definer = definers.get(file, Definer())
        signals = {"defines": definer.strength, "named": named.get(file, 0), "traceback": frames.get(file, 0)}
        candidates.append(_Candidate(file, path, priors[role], lexicon.overlap(counts), definer, signals))
    for name in candidates[0].overlap.scores if candidates else ():  # BM25 has no scale of its own
        best = max(each.prior * each.overlap.scores[name] for each in candidates) or 1.0
        for each in candidates:
            each.signals[name] = each.overlap.scores[name] / best
    return candidates


def _is_confident(ranked: list[_Candidate]) -> bool:
    """A clear lead is not enough: small talk has a best file too, but shares little with it."""
    if not ranked:
        return False
    first = ranked[0]
    lead = 1 - ranked[1].score / first.score if len(ranked) > 1 else 1.0
    substance = len(first.overlap.body_terms) >= _CONFIDENT_TERMS
    return bool(lead >= _CONFIDENT_LEAD and substance and first.overlap.coverage >= _CONFIDENT_COVERAGE)


def _why(candidate: _Candidate, query: Query) -> str:
    def spelled(terms: Iterable[str]) -> str:
        return ", ".join(list(dict.fromkeys(query.spellings[term] for term in terms))[:4])

    overlap, defined = candidate.overlap, list(candidate.definer.symbols.values())
    reasons = (
        candidate.signals["named"] and "named in the query",
        candidate.signals["traceback"] and "in the traceback",
        defined and f"defines {', '.join(defined[:_SYMBOLS_SHOWN])}",
        overlap.path_terms and f"path matches {spelled(overlap.path_terms)}",
        overlap.body_terms and f"mentions {spelled(overlap.body_terms)}",
    )
    return "; ".join(str(reason) for reason in reasons if reason)


def _symbols(db: sqlite3.Connection, candidate: _Candidate) -> tuple[Symbol, ...]:
    numbers = dict.fromkeys([*list(candidate.definer.symbols)[:1], *candidate.overlap.best_symbols])
    select = "SELECT name, kind, first_line, last_line FROM symbols WHERE file = ? AND number = ?"
    return tuple(
        Symbol(*db.execute(select, (candidate.file, number)).fetchone())
        for number in list(numbers)[:_SYMBOLS_SHOWN]
    )
