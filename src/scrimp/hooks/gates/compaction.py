"""Gate 6: what to keep when the agent compacts. The facts are added beside its summary, word for word."""

from __future__ import annotations

from enum import StrEnum

from scrimp.hooks.gates.ruling import Ruling, act, leave, listed, quoted
from scrimp.hooks.gates.trail import Trail

GATE = "compaction"
MAX_FILES = 5


class Reason(StrEnum):
    WORKING_SET = "working_set"
    NOTHING_KNOWN = "nothing_known"


def working_set(trail: Trail) -> list[str]:
    """The files touched most, edits and recent calls weighing more."""
    return sorted(trail.touches, key=trail.weight_of, reverse=True)[:MAX_FILES]


def decide(trail: Trail) -> Ruling:
    files, run = working_set(trail), trail.last_run
    facts = [f"Files most in use: {listed(files)}."] if files else []
    if run:
        facts.append(f"The last test run, {quoted(run.command)}, {'failed' if run.failed else 'passed'}.")
    if run and trail.untested:
        facts.append(f"Edited since that run: {listed(trail.untested)}.")
    if not facts:
        return leave(GATE, Reason.NOTHING_KNOWN)
    words = " ".join(["from before the compaction.", *facts])
    return act(GATE, "keep", Reason.WORKING_SET, words, files=len(files), untested=len(trail.untested))
