"""The numbers that a state states beyond doubt."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from scrimp.core.questions import Content
from scrimp.judge.text import as_text

# No separators: "1,234" is a decimal in half the world.
NUMBER = r"-?[0-9]{1,100}(?:\.[0-9]{1,100})?"
_STATEMENT = re.compile(rf"(?:(?:consider |given |let )?(?:the )?([a-z_]\w*)( is | ?[=:] ?| ))?({NUMBER})\.?")
_ANY_NAME = {"", "number", "integer", "value", "n", "x", "input", "state", "it", "this"}
_MAX_STATE_LENGTH = 1000
# Miller-Rabin with these bases makes no mistake below this bound (Sorenson and Webster, 2015).
_BASES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41)
_PROVEN_BELOW = 3_317_044_064_679_887_385_961_981


@dataclass(frozen=True, slots=True)
class Numbers:
    named: Mapping[str, Fraction]

    @classmethod
    def read(cls, state: Content) -> Numbers:
        """Empty unless the state is only statements such as `17`, `n = 17` or {"a": 3, "b": 5}."""
        text = as_text(state).lower()
        if isinstance(state, Mapping) and len(state) == 1:
            text = f"{as_text(*state).lower()}: {text}" if re.fullmatch(NUMBER, text) else text
        named: dict[str, Fraction] = {}
        if len(text) > _MAX_STATE_LENGTH:
            return cls({})
        for part in re.split(r"\n|[,;] | and ", text):
            found = _STATEMENT.fullmatch(part.strip())
            name = (found and found[1]) or ""
            # Without a verb the word may be an operation: "minus 3", "not 7". Version 3.10 is after 3.9.
            if not found or name in named or "version" in name or (found[2] == " " and name not in _ANY_NAME):
                return cls({})
            named[name] = Fraction(found[3])
        return cls(named)

    def value_of(self, term: str) -> Fraction | None:
        if re.fullmatch(NUMBER, term):
            return Fraction(term)
        name = term.removeprefix("the ").removeprefix("this ")
        if name in self.named:
            return self.named[name]
        if len(self.named) != 1 or name not in _ANY_NAME:
            return None
        ((stated, value),) = self.named.items()
        return None if len(name) == len(stated) == 1 else value  # x is not n


def is_prime(number: int) -> bool | None:
    """None for a number too large to be certain of."""
    if number < 2 or any(number % base == 0 for base in _BASES):
        return number in _BASES
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    for base in _BASES:
        if pow(base, odd, number) != 1 and all(
            pow(base, odd << k, number) != number - 1 for k in range(twos)
        ):
            return False
    return True if number < _PROVEN_BELOW else None
