"""Signals from shared words: BM25 over a file's path, its names and its text, and words in the same order.

FTS5's own BM25 takes no weight for a term, so it only picks candidates.
"""

import json
import math
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scrimp.graph.files import FileRole
from scrimp.graph.query import Query
from scrimp.graph.terms import (
    NAMES_PART,
    PATH_PART,
    Codes,
    phrase_codes,
    term_codes,
    unpack_counts,
    unpack_phrases,
)

Floats = NDArray[np.float64]

_FIELDS = ("path", "names", "body")
_SEARCH_TERMS = 32
_USUAL_DEFINITION = 80  # terms
_BEST_PARTS = 5

_TITLE_PHRASE_WEIGHT = 3.0
_LONG_FILE = 2000  # phrases


@dataclass(frozen=True, slots=True)
class Overlap:
    """What one file shares with the query."""

    scores: dict[str, float]  # by signal
    path_terms: list[str]
    body_terms: list[str]  # the most telling first
    coverage: float  # the share of the title, weighted by rarity, that the file holds


class Lexicon:
    """A query's terms, weighed against one index."""

    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self._db = db
        self._codes, first = np.unique(term_codes(query.weights), return_index=True)
        terms = list(query.weights)
        self._terms = [terms[index] for index in first]
        total, *lengths = db.execute(
            "SELECT count(*), avg(path_length), avg(nullif(names_length, 0)), avg(nullif(body_length, 0))"
            " FROM files WHERE skipped IS NULL"
        ).fetchone()
        self._usual = {name: length or 1.0 for name, length in zip(_FIELDS, lengths, strict=True)}
        holders = {name: np.zeros(len(self._terms)) for name in _FIELDS}
        for index, term in enumerate(self._terms):
            for name, count in db.execute("SELECT col, doc FROM vocabulary WHERE term = ?", (term,)):
                holders[name][index] = count
        weights = np.array([query.weights[term] for term in self._terms])
        rarity = {name: np.log((total + 1) / (held + 0.5)) for name, held in holders.items()}
        in_title = np.array([term in query.title for term in self._terms])
        self._worth = {name: weights * rarity[name] for name in ("path", "body")}
        self._worth["names"] = in_title * rarity["names"]
        self._indexed = holders["path"] + holders["body"] > 0
        self._title = in_title * rarity["body"]

    def candidates(self, priors: Mapping[FileRole, float], limit: int) -> list[int]:
        worth = self._worth["body"] * self._indexed
        best = [index for index in np.argsort(-worth, kind="stable")[:_SEARCH_TERMS] if worth[index]]
        if not best:
            return []
        best += [index for index in best if self._title[index]]  # a repeated term counts twice
        rows = self._db.execute(
            "SELECT id FROM words JOIN files ON id = words.rowid WHERE words MATCH ?"
            " ORDER BY bm25(words, 8, 2, 1) * json_extract(?, '$.' || role), files.path LIMIT ?",
            (" OR ".join(f'"{self._terms[index]}"' for index in best), json.dumps(priors), limit),
        )
        return [file for (file,) in rows]

    def overlap(self, counts: bytes) -> Overlap:
        parts, codes, occurrences = unpack_counts(counts)
        terms, shared = self._look_up(codes)
        in_path, in_names = parts == PATH_PART, parts == NAMES_PART

        def presence(name: str, rows: NDArray[np.bool_], saturation: float, damping: float) -> Floats:
            found = np.bincount(terms[rows & shared], occurrences[rows & shared], len(self._terms))
            return _saturate(found, occurrences[rows].sum() / self._usual[name], saturation, damping)

        path = self._worth["path"] * presence("path", in_path, 1.2, 0.75)
        names = self._worth["names"] * presence("names", in_names, 1.2, 0.75)
        text = presence("body", ~(in_path | in_names), 2.5, 0.6)
        body = self._worth["body"] * text
        return Overlap(
            scores={
                "text": body.sum(),
                "title": (self._title * text).sum(),
                "path": path.sum(),
                "symbols": names.sum(),
            },
            path_terms=self._telling(path),
            body_terms=self._telling(body),
            coverage=float(self._title[body + path > 0].sum() / (self._title.sum() or math.inf)),
        )

    def best_symbols(self, counts: bytes) -> list[int]:
        """The numbers of the definitions that match best, each scored as a small document."""
        parts, codes, occurrences = unpack_counts(counts)
        terms, shared = self._look_up(codes)
        in_body = (parts != PATH_PART) & (parts != NAMES_PART)
        numbers, owners = np.unique(parts[in_body], return_inverse=True)
        lengths = np.bincount(owners, occurrences[in_body]) / _USUAL_DEFINITION
        owners, hits = owners[shared[in_body]], in_body & shared
        gains = self._worth["body"][terms[hits]] * _saturate(occurrences[hits], lengths[owners], 1.2, 0.75)
        scores = np.bincount(owners, gains, len(numbers))
        best = np.argsort(-scores, kind="stable")[:_BEST_PARTS]
        return [int(numbers[at]) for at in best if numbers[at] >= 0 and scores[at] > scores.max() / 2]

    def _look_up(self, codes: Codes) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each code's place among the query's terms, and whether it is one of them at all."""
        places = np.searchsorted(self._codes, codes) % len(self._codes)
        return places, self._codes[places] == codes

    def _telling(self, gains: Floats) -> list[str]:
        return [self._terms[at] for at in np.argsort(-gains, kind="stable")[:8] if gains[at]]


def _saturate(found: NDArray[np.generic], length: Floats, saturation: float, damping: float) -> Floats:
    """BM25's term frequency, with k1 and b spelled out. `length` is relative to the usual one."""
    frequency = found.astype(np.float64)
    return frequency / (frequency + saturation * (1 - damping + damping * length))


def phrase_scores(query: Query, packed: Sequence[bytes]) -> list[float]:
    """A score for each candidate's phrases. A phrase is worth more when few of the candidates hold it."""
    wanted = phrase_codes(term_codes(query.terms))
    files = list(map(unpack_phrases, packed))
    held = np.zeros((len(files), len(wanted)), bool)
    for row, phrases in zip(held, files, strict=True):
        if len(phrases):
            row[:] = phrases[np.searchsorted(phrases, wanted) % len(phrases)] == wanted
    worth = np.log((len(files) + 1) / (held.sum(axis=0) + 0.5))
    worth[np.isin(wanted, phrase_codes(term_codes(query.title)))] *= _TITLE_PHRASE_WEIGHT
    return [
        float(worth[row].sum() / (1 + len(phrases) / _LONG_FILE) ** 0.5)
        for row, phrases in zip(held, files, strict=True)
    ]
