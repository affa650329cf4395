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
_NUMERIC = re.compile(
    r"(?:[\W\d]|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|even|odd|prime|composite)\b)*",
    re.IGNORECASE,
)
_COMPARES = re.compile(r"\b(?:(?:larg|bigg|great|high|small|low|few)(?:er|est))\b", re.IGNORECASE)
# Not "cannot": "I cannot log in" is about logging in.
_DENIED = re.compile(r"(?: not| never| no|(?:do|does|did|is|was|are|were)n t)(?=((?: \w+){1,3}))")


def why_similarity_fails(state: str, instructions: str, options: Sequence[str]) -> str:
    """Empty when nothing speaks against it."""
    if _ASKS_FOR_THE_OPPOSITE.search(instructions[:MAX_CHARACTERS]):
        return "the question asks for what does not match"
    if all(_NUMERIC.fullmatch(option[:MAX_CHARACTERS]) for option in options):
        return "the options are about numbers"
    if _COMPARES.search(instructions[:MAX_CHARACTERS]) and len(re.findall(r" \d+\b", _spaced(state))) > 1:
        return "the question compares numbers"
    if _names_rivals(state, options):
        return "the state names several of the options"
    return ""


def denies(state: str, option: str) -> bool:
    """To an encoder, "did not pass" is very like "passed"."""
    denied = _stems(" ".join(_DENIED.findall(_spaced(state))))
    return bool(denied & _stems(_spaced(option))) and not _DENIED.search(_spaced(option))


def _stems(words: str) -> set[str]:
    return {word[:4] for word in words.split() if len(word) > 3}


def _names_rivals(state: str, options: Sequence[str]) -> bool:
    text = _spaced(state)
    named = [words for words in map(_spaced, options) if words in text]
    return any(one not in other and other not in one for one, other in combinations(named, 2))


def _spaced(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text[:MAX_CHARACTERS].lower())))
