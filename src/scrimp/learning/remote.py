"""A judge at a URL, as one of a slot's backends."""

from __future__ import annotations

import time
from collections.abc import Mapping

from scrimp.core.questions import Answer, Basis, Content, Judge, Question

_FAULTS = (
    Basis.NO_KEY,
    Basis.TIMED_OUT,
    Basis.UNREACHABLE,
    Basis.REFUSED,
    Basis.MALFORMED_ANSWER,
    Basis.BACKEND_FAILED,
    Basis.MODEL_UNAVAILABLE,
    Basis.MODEL_LOADING,
)
_REST_SECONDS = 60


class Watched:
    """Remembers why a judge last gave no answer at all. Not knowing is no fault."""

    def __init__(self, judge: Judge) -> None:
        self._judge, self.fault, self._failed_at = judge, "", 0.0

    @property
    def is_resting(self) -> bool:
        """Else every turn would wait for a time-out."""
        return bool(self.fault) and time.monotonic() < self._failed_at + _REST_SECONDS

    def ask(self, state: Content, questions: Mapping[str, Question]) -> Mapping[str, Answer]:
        answers = self._judge.ask(state, questions)
        first = next(iter(answers.values()))
        if all(answer.basis in _FAULTS for answer in answers.values()):
            self.fault, self._failed_at = f"{first.basis}: {first.note}".removesuffix(": "), time.monotonic()
        else:
            self.fault = ""
        return answers
