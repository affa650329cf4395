"""Choices on which likeness of meaning is no better than chance."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import combinations

from scrimp.judge.models.network import MAX_CHARACTERS

# Only inside the asking clause: "Pick a team. Do not guess." asks for the best match as usual.
_ASKS_FOR_THE_OPPOSITE = re.compile(
    r"\b(?:which|what|who|pick|choose|select)\b[^.?!,;(\n]{0,200}?"
    r"(?:\b(?:not|never|except|(?<!at )least|unrelated|irrelevant|opposite)\b|n['\u2019]t\b)",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"[\W\d]*")


def why_similarity_fails(state: str, instructions: str, options: Sequence[str]) -> str:
    """Empty when nothing speaks against it."""
    if _ASKS_FOR_THE_OPPOSITE.search(instructions[:MAX_CHARACTERS]):
        return "the question asks for what does not match"
    if all(_NUMERIC.fullmatch(option) for option in options):
        return "the options are numbers"
    if _names_rivals(state, options):
        return "the state names several of the options"
    return ""


def _names_rivals(state: str, options: Sequence[str]) -> bool:
    text = _spaced(state)
    named = [words for words in map(_spaced, options) if words in text]
    return any(one not in other and other not in one for one, other in combinations(named, 2))


def _spaced(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text[:MAX_CHARACTERS].lower())))
