"""How often each term occurs in each part of a file, packed for NumPy.

A part from 0 up is the symbol of that number. Below LOOSE_PART lie stretches of lines outside any symbol.
"""

from __future__ import annotations

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from scrimp.graph.terms import term_codes

PATH_PART, NAMES_PART, LOOSE_PART = -1, -2, -3


def pack_counts(parts: dict[int, list[str]]) -> bytes:
    owners = np.repeat(np.array(list(parts), np.int64), [len(terms) for terms in parts.values()])
    pairs, occurrences = np.unique(owners << 32 | term_codes(chain(*parts.values())), return_counts=True)
    return np.array([pairs >> 32, pairs, occurrences]).astype("<i4").tobytes()


def unpack_counts(packed: bytes) -> tuple[NDArray[np.int32], NDArray[np.uint32], NDArray[np.int32]]:
    """Three columns: part, term code, occurrences."""
    parts, codes, occurrences = np.frombuffer(packed, dtype="<i4").reshape(3, -1)
    return parts, codes.view("<u4"), occurrences
