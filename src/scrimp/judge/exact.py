"""Parity, primality, divisibility and comparison, answered by code.

An answer from here is certain, so both the question and the state must match a small grammar in
full. Anything that could be read two ways is left to the next backend.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from scrimp.core.questions import NO, YES, Answer, Basis, Choice, Content, Question, YesNo
from scrimp.judge.text import as_text, yes_no_meanings

# No separators: "1,234" is a decimal in half the world.
_NUMBER = r"-?[0-9]{1,100}(?:\.[0-9]{1,100})?"
_STATEMENT = re.compile(
    rf"(?:(?:consider |given |let )?(?:the )?([a-z_]\w*)( is | ?[=:] ?| ))?({_NUMBER})\.?"
)
_ANY_NAME = {"", "number", "integer", "value", "n", "x", "input", "state", "it", "this"}
_MAX_STATE_LENGTH = 1000
# Miller-Rabin with these bases makes no mistake below this bound (Sorenson and Webster, 2015).
_BASES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41)
_PROVEN_BELOW = 3_317_044_064_679_887_385_961_981

_MAX_QUESTION_LENGTH = 200
_FILLER = re.compile(r"`|(?<=the )given | in the state\b")
_TERM = rf"(?:{_NUMBER}|(?:the |this (?!an? ))?[a-z_]\w*)"
_CLAIM = re.compile(rf"is ({_TERM}) (not )?(.+)|({_TERM}) (?:is )?(not )?(.+)")
_PROPERTY = re.compile(r"(?:an? )?(even|odd|prime|composite)(?: number| integer)?")
_MULTIPLE = re.compile(rf"(?:(?:evenly )?divisible by|a multiple of) ({_TERM})")
_ORDERS: dict[str, Callable[[Fraction, Fraction], bool]] = {
    "(?:greater|larger|bigger|more|higher) than or equal to|at least|>=": operator.ge,
    "(?:less|smaller|lower) than or equal to|at most|<=": operator.le,
    "(?:greater|larger|bigger|more|higher) than|above|over|>": operator.gt,
    "(?:less|smaller|lower) than|below|under|<": operator.lt,
    "equal to|equals|==?": operator.eq,
}
_EXTREME = re.compile(
    r"(?:which(?: number| one| of these)?(?: is)?|pick|choose) (?:the )?"
    r"(?:(larg|bigg|great|high)|small|low)(?:er|est)(?: number)?"
)
_EITHER = re.compile(
    rf"is ({_TERM}) .+ or .+|(?:(?:what is the )?parity|classify)(?: (?:of )?({_TERM}))?|[a-z]+ or [a-z]+|"
)


class Exact:
    """Answers the questions that code can settle, and leaves out the rest."""

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        numbers = Numbers.read(state)
        return {
            key: Answer(
                probabilities={label: float(label == right) for label in question.labels},
                basis=Basis.EXACT,
                decider="exact",
            )
            for key, question in questions.items()
            if (right := _settle(question, numbers)) is not None
        }


def _settle(question: Question, numbers: Numbers) -> str | None:
    if len(question.labels) == 1:
        return question.labels[0]
    asked = _FILLER.sub("", " ".join(as_text(question.instructions).lower().split())).rstrip("?. ")
    if len(asked) > _MAX_QUESTION_LENGTH:
        return None
    if isinstance(question, YesNo):
        return _yes_or_no(asked or as_text(question.yes).lower().rstrip("."), numbers)
    if not isinstance(question, Choice):
        return None
    if meanings := yes_no_meanings(question):
        truth = _yes_or_no(asked, numbers)
        return next((label for label, meaning in meanings.items() if meaning == truth), None)
    return _extreme(asked, question) or _true_option(asked, question, numbers)


def _yes_or_no(asked: str, numbers: Numbers) -> str | None:
    if not (claim := _CLAIM.fullmatch(asked)):
        return None
    subject, negated, predicate = claim.groups()[:3] if claim[1] else claim.groups()[3:]
    truth = _holds(numbers.value_of(subject), predicate, numbers)
    return None if truth is None else YES if truth != bool(negated) else NO


def _holds(value: Fraction | None, predicate: str, numbers: Numbers) -> bool | None:
    if value is None:
        return None
    for words, compare in _ORDERS.items():
        if found := re.fullmatch(rf"(?:{words}) ({_TERM})", predicate):
            other = numbers.value_of(found[1])
            return None if other is None else compare(value, other)
    if value.denominator != 1:
        return None
    if found := _MULTIPLE.fullmatch(predicate):
        divisor = numbers.value_of(found[1])
        return value % divisor == 0 if divisor else None
    found = _PROPERTY.fullmatch(predicate)
    return _has_property(value.numerator, found[1]) if found else None


def _has_property(value: int, name: str) -> bool | None:
    if name in ("even", "odd"):
        return (value % 2 == 0) == (name == "even")
    prime = is_prime(value)
    return prime if prime is None or name == "prime" else value > 1 and not prime


def _extreme(asked: str, question: Choice) -> str | None:
    """The largest or smallest, when every option is a number."""
    texts = {label: as_text(rubric or label) for label, rubric in question.criteria.items()}
    found = _EXTREME.fullmatch(asked)
    if not found or not all(re.fullmatch(_NUMBER, text) for text in texts.values()):
        return None
    best = (max if found[1] else min)(map(Fraction, texts.values()))
    return _only([label for label, text in texts.items() if Fraction(text) == best])


def _true_option(asked: str, question: Choice, numbers: Numbers) -> str | None:
    """Even or odd and the like, when every label is a property that can be checked."""
    if not (found := _EITHER.fullmatch(asked)):
        return None
    named = {label: label.lower().replace("_", " ") for label in question.criteria}
    if " or " in asked and not re.fullmatch(rf"(?:is {_TERM} )?{_either_order(*named.values())}", asked):
        return None
    value = numbers.value_of(found[1] or found[2] or "it")
    truths = {label: _holds(value, name, numbers) for label, name in named.items()}
    return None if None in truths.values() else _only([label for label, truth in truths.items() if truth])


def _either_order(*names: str) -> str:
    one = "|".join(map(re.escape, names))
    return f"(?:{one}) or (?:{one})"


def _only(labels: list[str]) -> str | None:
    return labels[0] if len(labels) == 1 else None


@dataclass(frozen=True, slots=True)
class Numbers:
    """The numbers that a state states beyond doubt."""

    named: Mapping[str, Fraction]

    @classmethod
    def read(cls, state: Content) -> Numbers:
        """Empty unless the state is only statements like `17`, `n = 17` or {"a": 3, "b": 5}."""
        text = as_text(state).lower()
        if isinstance(state, Mapping) and len(state) == 1:
            text = f"{as_text(*state).lower()}: {text}" if re.fullmatch(_NUMBER, text) else text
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
        if re.fullmatch(_NUMBER, term):
            return Fraction(term)
        name = term.removeprefix("the ").removeprefix("this ")
        if name in self.named:
            return self.named[name]
        if len(self.named) != 1 or name not in _ANY_NAME:
            return None
        ((stated, value),) = self.named.items()
        return None if len(name) == len(stated) == 1 else value  # x is not n


def is_prime(number: int) -> bool | None:
    """Test for primality. None means that the number is too large to be certain of."""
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
