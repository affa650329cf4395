"""Tell a command that runs tests, whether it runs them all, and whether they passed."""

from __future__ import annotations

import re
from enum import Enum, auto
from itertools import pairwise

from scrimp.syntax.shell import commands_of, unwrapped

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


class Reach(Enum):
    FOCUSED = auto()
    WHOLE = auto()


def reach_of(command: str) -> Reach | None:
    """Of the first test run in the command, if it has one."""
    for pipeline in commands_of(command):
        line = " ".join(unwrapped(pipeline[0]))
        if runner := _RUNNER.match(line):
            return Reach.FOCUSED if _selects(line[runner.end() :].split()) else Reach.WHOLE
    return None


def reports_failure(output: str) -> bool:
    return bool(_FAILED.search(output[-_READ_FROM_THE_END:]))


def _selects(arguments: list[str]) -> bool:
    return any(
        _SELECTS.fullmatch(word)
        or not (word.startswith("-") or _TAKES_A_VALUE.fullmatch(before) or _EVERYTHING.fullmatch(word))
        for before, word in pairwise(["", *arguments])
    )
