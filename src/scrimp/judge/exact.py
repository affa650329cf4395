"""Parity, primality, divisibility and comparison, answered by code.

An answer from here is certain, so both the question and the state must match a small grammar in
full. Anything that could be read two ways is left to the next backend.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction

from scrimp.core.questions import NO, YES, Answer, Basis, Choice, Content, Question, YesNo
from scrimp.judge.numbers import NUMBER, Numbers, is_prime
from scrimp.judge.text import as_text, yes_no_meanings

_MAX_QUESTION_LENGTH = 200
_FILLER = re.compile(r"`|(?<=the )given | in the state\b")
_TERM = rf"(?:{NUMBER}|(?:the |this (?!an? ))?[a-z_]\w*)"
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
    if not found or not all(re.fullmatch(NUMBER, text) for text in texts.values()):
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
