"""Gate 5: is the task really finished? The agent is sent back once a turn at most."""

from __future__ import annotations

from enum import StrEnum

from scrimp.hooks.gates.ruling import Ruling, act, leave, listed, quoted
from scrimp.hooks.gates.trail import Trail

GATE = "finish"
_OR_SAY_WHY = "If that is not wanted, say so in one line and stop."


class Reason(StrEnum):
    UNTESTED_EDITS = "untested_edits"
    TESTS_FAILING = "tests_failing"
    NO_EDITS = "no_edits"
    NO_TESTS_KNOWN = "no_tests_known"
    TESTS_PASSED = "tests_passed"
    ASKS_THE_USER = "asks_the_user"
    CONTINUED_ALREADY = "continued_already"


def decide(trail: Trail, last_words: str, was_continued: bool) -> Ruling:
    if was_continued:
        return leave(GATE, Reason.CONTINUED_ALREADY)
    if not trail.edited_code:
        return leave(GATE, Reason.NO_EDITS)
    if trail.last_run is None:
        return leave(GATE, Reason.NO_TESTS_KNOWN)
    if last_words.rstrip().endswith("?"):
        return leave(GATE, Reason.ASKS_THE_USER)
    if trail.untested:
        words = f"no test has run since you edited {listed(trail.untested)}. Run the tests. {_OR_SAY_WHY}"
        return act(GATE, "continue", Reason.UNTESTED_EDITS, words, files=len(trail.untested))
    if trail.last_run.failed:
        words = f"the last test run, {quoted(trail.last_run.command)}, failed. Fix it. {_OR_SAY_WHY}"
        return act(GATE, "continue", Reason.TESTS_FAILING, words)
    return leave(GATE, Reason.TESTS_PASSED)
