"""What a session has done: the files that it touched, the tests that it ran, and the errors that it met."""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from scrimp.codecs.intent import Intent, intent_of
from scrimp.core.conversation import ToolCall
from scrimp.core.text import digest
from scrimp.syntax.shell import commands_of, unwrapped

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
_RUNNER = re.compile(
    r"(?:pytest|unittest(?: discover)?|tox|nox|python[\d.]* \S*runtests\.py"
    r"|jest|vitest(?: run)?|mocha|rspec|phpunit|ctest|bats|gotestsum|node --test|cargo nextest run"
    r"|(?:go|cargo|deno|dotnet|swift|mix|zig build|mvnw?|gradlew?|bazel|playwright|rails) test"
    r"|(?:npm|pnpm|yarn|bun|make|just|mise|task|rake)(?: run)? tests?(?:[:_-]\S+)?"
    r")(?= |$)"
)
_SELECTS = re.compile(r"(-[kmtg]|--?run|--?filter|--grep|--tests|-Dtest|--lf|--last-failed|--changed)(=.*)?")
_TAKES_A_VALUE = re.compile(r"-[necj]|--?(timeout|count|tags|reporter|tb|maxfail|config|coverprofile)")
_EVERYTHING = re.compile(r"(\./)?(\.|\.\.\.|//\.\.\.|src|tests?|spec)?/?")
# A pipe into `tail` or `grep` hides the exit status, so the runner's own words count too.
_FAILED = re.compile(
    r"(?m)^[ \t]*(?:--- FAIL|FAIL\b|FAILED\b|not ok \d|\(fail\)|test result: FAILED|panic: )"
    r"|\b[1-9]\d* (?:fail(?:ed|ing|ures?)?\b|errors? in \d)"
)
_READ_FROM_THE_END = 20_000


class SuiteScope(Enum):
    """Whether a command runs some of the tests or all."""

    FOCUSED = auto()
    WHOLE = auto()


class SuiteRun(NamedTuple):
    """A command that runs tests."""

    command: str
    scope: SuiteScope
    failed: bool


class FileUse(NamedTuple):
    """How much a file has been in use."""

    weight: float
    at: int  # the number of the last call that touched the file


@dataclass
class SessionActivity:
    """The tool calls of one session, summed up."""

    calls: int = 0
    touches: dict[str, FileUse] = field(default_factory=dict)  # the most recent last
    untested: dict[str, None] = field(default_factory=dict)  # code edited since the last test run, in order
    last_run: SuiteRun | None = None

    # Of the turn under way.
    edited_code: bool = False
    errors: Counter[bytes] = field(default_factory=Counter)

    def open_turn(self) -> None:
        self.edited_code = False
        self.errors.clear()

    def add(self, call: ToolCall, output: str, is_error: bool, folder: str = "", by: str = "") -> int:
        """Note a call of sub-agent `by`. Return how often this turn has met its error, or 0 for a success."""
        self.calls += 1
        intent = intent_of(call)
        if run := suite_run_of(call):
            is_error = is_error or reports_failure(output)
            self.last_run = run._replace(failed=is_error)
            self.untested.clear()
        if not is_error:
            self._touch(intent, _edited_by(call, intent), folder)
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
            self.touches[path] = FileUse(weight, self.calls)
            if spelling in edited and _CODE.search(path) and not _SCRATCH.match(path):
                self.untested[path], self.edited_code = None, True
        for files in (self.touches, self.untested):
            while len(files) > _MAX_FILES:
                del files[next(iter(files))]


def suite_run_of(call: ToolCall) -> SuiteRun | None:
    """Return the test run that a call would make, whose result is not known yet."""
    runs = ((command, scope_of(command)) for command in intent_of(call).commands)
    return next((SuiteRun(command, scope, False) for command, scope in runs if scope), None)


def ends_of(error: str) -> str:
    return error if len(error) <= 2 * _ERROR_EDGE else f"{error[:_ERROR_EDGE]}\n{error[-_ERROR_EDGE:]}"


def _edited_by(call: ToolCall, intent: Intent) -> tuple[str, ...]:
    if intent.edited_paths or call.name != "edit":
        return intent.edited_paths
    return tuple(path for text in call.strings for path in _TAGGED_FILE.findall(text))


def scope_of(command: str) -> SuiteScope | None:
    """Return the scope of the first test run in the command, if it has one."""
    for pipeline in commands_of(command):
        line = " ".join(unwrapped(pipeline[0]))
        if runner := _RUNNER.match(line):
            return SuiteScope.FOCUSED if _selects(line[runner.end() :].split()) else SuiteScope.WHOLE
    return None


def reports_failure(output: str) -> bool:
    return bool(_FAILED.search(output[-_READ_FROM_THE_END:]))


def _selects(arguments: list[str]) -> bool:
    return any(
        _SELECTS.fullmatch(word)
        or not (word.startswith("-") or _TAKES_A_VALUE.fullmatch(before) or _EVERYTHING.fullmatch(word))
        for before, word in pairwise(["", *arguments])
    )
