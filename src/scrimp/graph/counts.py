"""A file's terms, packed for NumPy: how often each occurs in each part, and which stand side by side.

A part from 0 up is the symbol of that number. From LOOSE_PART down lie stretches of lines outside any symbol.
"""

from __future__ import annotations

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from scrimp.graph.terms import term_codes

PATH_PART, NAMES_PART, LOOSE_PART = -1, -2, -3

Codes = NDArray[np.uint32]

_SCATTER = np.uint32(0x9E3779B1)  # any large odd number: it makes a pair's order count


def pack_terms(parts: dict[int, list[str]]) -> tuple[bytes, bytes]:
    """The counts, and the phrases."""
    owners = np.repeat(np.array(list(parts), np.int64), [len(terms) for terms in parts.values()])
    codes = term_codes(chain(*parts.values()))
    keys, occurrences = np.unique(owners << 32 | codes, return_counts=True)
    phrases = phrase_codes(codes[(owners >= 0) | (owners <= LOOSE_PART)])
    return np.array([keys >> 32, keys, occurrences]).astype("<i4").tobytes(), phrases.astype("<u4").tobytes()


def unpack_counts(packed: bytes) -> tuple[NDArray[np.int32], Codes, NDArray[np.int32]]:
    """Three columns: part, term code, occurrences."""
    parts, codes, occurrences = np.frombuffer(packed, dtype="<i4").reshape(3, -1)
    return parts, codes.view("<u4"), occurrences


def unpack_phrases(packed: bytes) -> Codes:
    return np.frombuffer(packed, dtype="<u4")


def phrase_codes(codes: Codes) -> Codes:
    """A code for each two terms in a row, sorted and each once."""
    pairs = np.sort(codes[:-1] * _SCATTER + codes[1:])
    return np.delete(pairs, np.flatnonzero(pairs[1:] == pairs[:-1]))
