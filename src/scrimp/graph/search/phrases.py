"""The signal from word order: a quoted message, or "save as new", meets the file that has it verbatim."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scrimp.graph.counts import phrase_codes, unpack_phrases
from scrimp.graph.search.query import Query
from scrimp.graph.terms import term_codes

_TITLE_WEIGHT = 3.0
_LONG_FILE = 2000  # phrases


def phrase_scores(query: Query, packed: Sequence[bytes]) -> list[float]:
    """A score for each candidate's phrases. A phrase is worth more when few of the candidates hold it."""
    wanted = phrase_codes(term_codes(query.terms))
    files = list(map(unpack_phrases, packed))
    held = np.zeros((len(files), len(wanted)), bool)
    for row, phrases in zip(held, files, strict=True):
        if len(phrases):
            row[:] = phrases[np.searchsorted(phrases, wanted) % len(phrases)] == wanted
    worth = np.log((len(files) + 1) / (held.sum(axis=0) + 0.5))
    worth[np.isin(wanted, phrase_codes(term_codes(query.title)))] *= _TITLE_WEIGHT
    return [
        float(worth[row].sum() / (1 + len(phrases) / _LONG_FILE) ** 0.5)
        for row, phrases in zip(held, files, strict=True)
    ]
