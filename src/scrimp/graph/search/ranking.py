"""Turn candidates into an answer: why each file is there, and whether the ranking can be trusted."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Iterable

from scrimp.graph.results import Match, Ranking, Symbol
from scrimp.graph.search.candidates import Candidate, gather
from scrimp.graph.search.lexical import Lexicon
from scrimp.graph.search.query import Query

_SYMBOLS_SHOWN = 3
_WORDS_SHOWN = 4
_CALLED_OFTEN = 0.5
_CONFIDENT_SHARE = 0.5  # of the odds, among all candidates
_CONFIDENT_COVERAGE = 0.6
_CONFIDENT_TERMS = 3


def rank_files(db: sqlite3.Connection, query: Query, top: int) -> Ranking:
    if not query.weights:
        return Ranking((), confident=False)
    lexicon = Lexicon(db, query)
    ranked = [each for each in gather(db, query, lexicon, top) if each.score()]
    matches = tuple(
        Match(each.path, round(each.score(), 3), _why(each, query), _symbols(db, each, lexicon))
        for each in ranked[:top]
    )
    return Ranking(matches, _is_confident(ranked))


def _is_confident(ranked: list[Candidate]) -> bool:
    """A clear lead is not enough: small talk has a best file too, but shares little with it."""
    if not ranked:
        return False
    first = ranked[0]
    share = 1 / sum(math.exp(each.score() - first.score()) for each in ranked)
    substance = len(first.overlap.body_terms) >= _CONFIDENT_TERMS
    return share >= _CONFIDENT_SHARE and substance and first.overlap.coverage >= _CONFIDENT_COVERAGE


def _why(candidate: Candidate, query: Query) -> str:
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


def _symbols(db: sqlite3.Connection, candidate: Candidate, lexicon: Lexicon) -> tuple[Symbol, ...]:
    numbers = dict.fromkeys([*list(candidate.definer.symbols)[:1], *lexicon.best_symbols(candidate.counts)])
    select = "SELECT name, kind, first_line, last_line FROM symbols WHERE file = ? AND number = ?"
    return tuple(
        Symbol(*db.execute(select, (candidate.file, number)).fetchone())
        for number in list(numbers)[:_SYMBOLS_SHOWN]
    )
