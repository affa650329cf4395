"""The exact evidence of one session: the files it touched, what it tested, and what keeps failing."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from scrimp.codecs.intent import Intent, intent_of
from scrimp.core.conversation import ToolCall
from scrimp.core.text import digest
from scrimp.hooks.gates.suites import Reach, reach_of, reports_failure

_MAX_FILES = 500
_HALF_LIFE = 10  # calls, after which a touch of a file counts for half
_EDIT_WEIGHT = 3
_CODE = re.compile(
    r"\.(py|go|rs|[cm]?[jt]sx?|java|kt|rb|php|cs|swift|c|cc|cpp|h|hpp|exs?|scala|zig|vue|svelte)$"
)
_SCRATCH = re.compile(r"(/private)?/tmp/[^/]+$")
_FILE = re.compile(r"[^\s*$]*\.\w{1,8}")
_TAGGED_FILE = re.compile(r"(?m)^\[(.+)#[0-9A-Fa-f]{4}\]\s*$")  # oh-my-pi's edits
_VARIES = re.compile(r"\b0x[0-9a-f]+|\d+(?:\.\d+)? ?(?:m?s|seconds)\b|\d\d:\d\d:\d\d\S*|/tmp/\S+")
_ERROR_EDGE = 2000
_MAX_STATUS_LENGTH = 80  # characters


class SuiteRun(NamedTuple):
    command: str
    reach: Reach
    failed: bool


class Touch(NamedTuple):
    weight: float
    at: int  # the number of the last call that touched the file


@dataclass
class Trail:
    calls: int = 0
    touches: dict[str, Touch] = field(default_factory=dict)  # the most recent last
    untested: dict[str, None] = field(default_factory=dict)  # code edited since the last test run, in order
    last_run: SuiteRun | None = None

    # Of the turn under way.
    edited_code: bool = False
    errors: Counter[bytes] = field(default_factory=Counter)

    def open_turn(self) -> None:
        self.edited_code = False
        self.errors.clear()

    def add(self, call: ToolCall, output: str, is_error: bool, folder: str = "", by: str = "") -> int:
        """Returns how often this turn has met this error, or 0 for a success. `by` names a sub-agent."""
        self.calls += 1
        intent = intent_of(call)
        if run := run_in(call):
            is_error = is_error or reports_failure(output)
            self.last_run = run._replace(failed=is_error)
            self.untested.clear()
        if not is_error:
            self._touch(intent, edited_by(call, intent), folder)
            return 0
        said = _VARIES.sub("", ends_of(output))
        # A bare exit status is the same error only for the same command.
        key = digest(by, call.name, said, *(() if len(said) > _MAX_STATUS_LENGTH else intent.commands))
        self.errors[key] += 1
        return self.errors[key]

    def weight_of(self, path: str) -> float:
        weight, at = self.touches.get(path, (0.0, 0))
        return float(weight * 0.5 ** ((self.calls - at) / _HALF_LIFE))

    def _touch(self, intent: Intent, edited: tuple[str, ...], folder: str) -> None:
        for spelling in (*filter(_FILE.fullmatch, intent.paths), *edited):
            path = spelling.removeprefix(f"{folder}/" if folder else "").removeprefix("./")
            weight = self.weight_of(path) + (_EDIT_WEIGHT if spelling in edited else 1)
            self.touches.pop(path, None)
            self.touches[path] = Touch(weight, self.calls)
            if spelling in edited and _CODE.search(path) and not _SCRATCH.match(path):
                self.untested[path], self.edited_code = None, True
        for files in (self.touches, self.untested):
            while len(files) > _MAX_FILES:
                del files[next(iter(files))]


def run_in(call: ToolCall) -> SuiteRun | None:
    """The test run that a call would make. Its result is not known yet."""
    runs = ((command, reach_of(command)) for command in intent_of(call).commands)
    return next((SuiteRun(command, reach, False) for command, reach in runs if reach), None)


def ends_of(error: str) -> str:
    return error if len(error) <= 2 * _ERROR_EDGE else f"{error[:_ERROR_EDGE]}\n{error[-_ERROR_EDGE:]}"


def edited_by(call: ToolCall, intent: Intent) -> tuple[str, ...]:
    if intent.edited_paths or call.name != "edit":
        return intent.edited_paths
    return tuple(path for text in call.strings for path in _TAGGED_FILE.findall(text))
