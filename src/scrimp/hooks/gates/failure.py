"""Gate 4: the way to recover from a failed tool, and whether the turn needs more effort."""

from __future__ import annotations

import re
from enum import StrEnum

from scrimp.core.decisions import Outcome
from scrimp.hooks.gates.ruling import Ruling, act
from scrimp.hooks.gates.trail import ends_of

GATE = "failure"
SPEAKS_AT, STUCK_AT = 2, 3  # times that one error is met in a turn


class Way(StrEnum):
    ASK_USER = "ask_user"
    REREAD = "reread"
    NARROW = "narrow"
    RETRY = "retry"
    FIX_CALL = "fix_call"
    LOCATE = "locate"
    DIAGNOSE = "diagnose"
    RAISE_EFFORT = "raise_effort"


class Reason(StrEnum):
    FIRST_TIME = "first_time"  # the error says enough
    REPEATED = "repeated"
    STUCK = "stuck"
    ALREADY_SAID = "already_said"


_SIGNS = {
    Way.ASK_USER: r"user (doesn't want|chose|rejected)|Permission (to use|for this action)",
    Way.REREAD: r"to replace not found|not been read yet|modified since|not find the exact text"
    r"|find expected lines|Found \d+ (matches|occurrences)|(stale|mismatched) (tag|hash)",
    Way.NARROW: r"exceeds maximum|too (large|long)",
    Way.RETRY: r"Sibling tool call|Cancelled: parallel|timed out|ECONNRESET|rate limit|index\.lock"
    r"|(status|HTTP)\D{0,8}(429|50[234])",
    Way.FIX_CALL: r"InputValidationError|invalid arguments|command not found|^usage: "
    r"|(unrecognized|unknown|invalid) (option|flag|argument|subcommand|command)",
    Way.LOCATE: r"does not exist|No such file|File not found|EISDIR|no matches found",
}
_PATTERNS = {way: re.compile(signs, re.IGNORECASE | re.MULTILINE) for way, signs in _SIGNS.items()}
_ADVICE = {
    Way.ASK_USER: "It was refused, so ask the user how to go on.",
    Way.REREAD: "Read that part of the file again, and edit what is there now.",
    Way.NARROW: "Ask for a range, or search for the part that you need.",
    Way.RETRY: "It may be temporary: wait, and run it alone.",
    Way.FIX_CALL: "Check the tool's name and usage before the next call.",
    Way.LOCATE: "List or search for the path instead of guessing it.",
    Way.DIAGNOSE: "Read the code that it points to before the next change.",
}


def way_of(error: str) -> Way:
    ends = ends_of(error)
    return next((way for way, pattern in _PATTERNS.items() if pattern.search(ends)), Way.DIAGNOSE)


def decide(error: str, times: int) -> Ruling:
    """`times` is how often this turn has met the same error, this one included."""
    way = way_of(error)
    if times == SPEAKS_AT:
        return act(GATE, way, Reason.REPEATED, f"this is the same error again. {_ADVICE[way]}", times=times)
    if times == STUCK_AT and way not in (Way.ASK_USER, Way.RETRY):  # no thought helps with these
        words = "this is the same error for the third time. Work out its cause, then take another approach."
        return act(GATE, Way.RAISE_EFFORT, Reason.STUCK, words, times=times)
    reason = Reason.FIRST_TIME if times < SPEAKS_AT else Reason.ALREADY_SAID
    return act(GATE, way, reason, times=times).changed(Outcome.DECLINED)
