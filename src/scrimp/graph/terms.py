"""The search terms of a text, and their packed form. Files and queries go through the same functions.

A file's terms are counted by part. A part from 0 up is the symbol of that number, and from LOOSE_PART down
lie stretches of lines outside any symbol.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from scrimp.syntax.source import split_identifiers

IDENTIFIER = re.compile(r"\w+")

_BLANKS = "".join(char if IDENTIFIER.match(char) else " " for char in map(chr, range(128)))
_MAX_IDENTIFIER_CHARS = 80  # anything longer is a hash or a blob
_DIGITS = range(3, 7)  # as in a status or a port; shorter numbers are everywhere, and longer ones are data
_ENDING = re.compile(r"(?<=\w{3})(?:at(?=[eio]))?(?:ion|er|or)?(?:ings?|ie[sd]|e[sd]?|y|(?<!s)s)?$")
_STOP_WORDS = """a about after all also am an and any are as at be been but by can could did do does for from
had has have how i if in into is it its just like me my no not of on only or our should so some such than
that the their them then there these they this to us was we were what when where which while who why will
with would you your"""
_STOPS = frozenset(_STOP_WORDS.split())

PATH_PART, NAMES_PART, LOOSE_PART = -1, -2, -3

Codes = NDArray[np.uint32]

_SCATTER = np.uint32(0x9E3779B1)  # any large odd number: it makes a pair's order count


def terms_of(text: str) -> list[str]:
    # The same split, but faster for ASCII. Indexing spends much of its time here.
    identifiers = text.translate(_BLANKS).split() if text.isascii() else IDENTIFIER.findall(text)
    return list(chain.from_iterable(map(identifier_terms, identifiers)))


@lru_cache(maxsize=1 << 16)
def identifier_terms(identifier: str) -> tuple[str, ...]:
    """Its stemmed words, then all of them joined, so that `QuerySet` also meets `queryset`."""
    if len(identifier) > _MAX_IDENTIFIER_CHARS:
        return ()
    words = split_identifiers(identifier)
    if len(words) > 1:
        words.append("".join(words))
    return tuple(_stem(word) for word in words if _is_term(word))


def _is_term(word: str) -> bool:
    return len(word) in _DIGITS if word.isdigit() else len(word) > 1 and word not in _STOPS


def term_codes(terms: Iterable[str]) -> NDArray[np.uint32]:
    return np.fromiter(map(crc32, map(str.encode, terms)), np.uint32)


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    """One stem for parse, parser and parsing. Porter's keeps the doer apart from the deed; code does not."""
    stem = _ENDING.sub("", word, count=1)
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] and not stem.isdigit() else stem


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
