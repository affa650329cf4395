"""Break names into the words that they are made of."""

from __future__ import annotations

import re

# In order: a word in any script (at most one leading ASCII capital), a plural acronym, an acronym, a number.
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|\d+")


def split_identifiers(text: str) -> list[str]:
    """The lower-case words of `text`, in order: `parseHTTPBody_v2` gives parse, http, body, v, 2."""
    return " ".join(_WORD.findall(text)).lower().split()
