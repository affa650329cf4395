"""Gate 8: focused tests before the full suite, once a turn."""

from __future__ import annotations

from enum import StrEnum

from scrimp.hooks.gates.ruling import Ruling, act, leave, listed
from scrimp.hooks.gates.suites import Reach
from scrimp.hooks.gates.trail import Trail

GATE = "focus"


class Reason(StrEnum):
    LIKELY_TO_FAIL = "likely_to_fail"
    IS_FOCUSED = "is_focused"
    NO_EDITS = "no_edits"
    NO_FAILURE_KNOWN = "no_failure_known"
    SAID_ALREADY = "said_already"


def decide(trail: Trail, reach: Reach, was_said: bool) -> Ruling:
    """Holding a run back costs a step, so it takes a fix to a failure that no focused run has confirmed."""
    if reach is Reach.FOCUSED:
        return leave(GATE, Reason.IS_FOCUSED)
    if was_said:
        return leave(GATE, Reason.SAID_ALREADY)
    if not trail.untested:
        return leave(GATE, Reason.NO_EDITS)
    if not (trail.last_run and trail.last_run.failed):
        return leave(GATE, Reason.NO_FAILURE_KNOWN)
    words = (
        f"the full suite was not run. First run only the tests that failed, or those of "
        f"{listed(trail.untested)}. The same command will go through the next time."
    )
    return act(GATE, "focus_first", Reason.LIKELY_TO_FAIL, words, files=len(trail.untested))
