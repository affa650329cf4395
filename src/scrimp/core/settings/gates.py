from __future__ import annotations

from enum import StrEnum

from scrimp.core.settings.section import Section


class Mode(StrEnum):
    APPLY = "apply"
    OBSERVE = "observe"  # record what it would do
    OFF = "off"


class GateSettings(Section, frozen=True):
    """The `[gates]` table. A gate applies by default only if it beats its baseline in bench/gates.py."""

    health: Mode = Mode.OFF  # it starts the judge, which downloads a model, so the user must ask for it
    guard: Mode = Mode.APPLY
    delegation: Mode = Mode.OBSERVE
    failure: Mode = Mode.OBSERVE
    finish: Mode = Mode.OBSERVE
    compaction: Mode = Mode.OBSERVE
    notes: Mode = Mode.OBSERVE
    focus: Mode = Mode.OBSERVE

    judge_role: bool = False  # oh-my-pi's own questions go to our judge
    line: bool = True  # at the end of a turn

    @property
    def wants_judge(self) -> bool:
        return self.health is Mode.APPLY
