"""Can an English model read this? Its own vocabulary is the evidence, as short texts fool n-grams."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

_SAMPLE = 1000
# Plain words only: paths, flags and identifiers belong to no language.
_WORD = re.compile(r"(?<![^\s(\"“«¿¡])[^\W\d_]+(?:['’][^\W\d_]+)?(?=[,.;:!?)\"”»]*(?:\s|$))")  # noqa: RUF001
_CODE = re.compile(r"\s--?[a-z]|[a-z][_/=][a-z]")
_ENGLISH = frozenset(
    """the and of to is are be it its this that these for with from on at by or not you your my our we i
    what when where which who why how can could should would does did have has please if there
    about into all any add fix use make get set run new""".split()  # noqa: SIM905
)
# Common words of other languages that an English vocabulary holds whole.
_FOREIGN = frozenset(
    """der die das den dem des ein eine ist und ich es im mir mit von auf zu wie heute
    el la los las un una del por que se mi para con en y le les de du et est une je il au sur pour
    di che da em um uma het een op ve bir bu ne og och det er na""".split()  # noqa: SIM905
)
_PLAINLY_FOREIGN = 1.5


def in_other_script(text: str) -> bool:
    letters = [char for char in text[:_SAMPLE] if char.isalpha()]
    other = sum(not unicodedata.name(char, "").startswith("LATIN") for char in letters)
    return other > 0.15 * len(letters)


def is_english(text: str, pieces: Callable[[str], int]) -> bool:
    """`pieces` counts the tokens that the English model splits a word into."""
    if in_other_script(text):
        return False
    sample = text[:_SAMPLE].lower()
    marks = [_foreignness(word, pieces) for word in _WORD.findall(sample)]
    # Jargon splits into pieces too, so it takes more of those when no word is plainly foreign.
    share = 0.4 if _PLAINLY_FOREIGN in marks else 0.65
    return sum(marks) - len(_CODE.findall(sample)) <= share * max(len(marks), 3)


def _foreignness(word: str, pieces: Callable[[str], int]) -> float:
    stem = re.split("['’]", word)[0]  # noqa: RUF001
    if stem in _ENGLISH:
        return -1
    if stem in _FOREIGN or not stem.isascii():
        return _PLAINLY_FOREIGN
    # A long English word splits into a few long pieces, a foreign one into many short ones.
    count = pieces(stem)
    return 0 if count <= 1 else 1 if len(stem) / count < 3.6 else 0.5
