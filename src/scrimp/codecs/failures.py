"""Guess which lines report a failure, as a second safeguard where more than noise may be hidden.

No list of words is complete, so the default does not rest on this one: it hides only what it recognises.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

_PASSED = re.compile(
    r"\s*(?:"
    r"\S+::.* _PASSED\b.*|_PASSED \S+::.*|\[gw\d+\] \[ *\d+%\] _PASSED .*"  # pytest -v
    r"|\S+\.py \.+\s*(?:\[ *\d+%\])?|\.{20,}\s*(?:\[ *\d+%\])?"  # pytest
    r"|test.* \.\.\. ok"  # cargo, unittest
    r"|[✓✔√] .*|PASS +\S.*|\(pass\) .*|ok \d+ .*"  # jest, vitest, mocha, bun, TAP
    r"|--- PASS: .*|=== (?:RUN|PAUSE|CONT|NAME) .*|ok +\t.*|\? +\t.*\[no test files\]"  # go
    r"|(?:Compiling|Downloaded|Downloading|Checking|Fresh) \S+ v\d.*|go: downloading .*"  # build steps
    r")\s*"
)
# A quick test, on lower case, that spares most lines the full one.
_FAILURE_HINT = re.compile(
    r"err|fail|fatal|panic|exception|traceback|assert|denied|abort|not |cannot|can't|unable|critical"
    r"|conflict|\*\*\* |econn|\b5\d\d\b|etimedout|enoent|eacces|eaddr|enospc"
    r"|segm|timed out|killed|refused|undefined|no such|warn|^e |[✗✘✕\xd7●⎯]|:\d+:\d+"
)
_FAILURE = re.compile(
    r"(?i:\b(?:errors?|err!|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception|traceback|denied|aborted"
    r"|critical|segmentation fault|timed out|killed|refused|not found|not ok|cannot|can't|unable to"
    r"|undefined (?:reference|symbol)|no such file|assertion)\b)"
    r"|^CONFLICT |: \*\*\* |\bE(?:CONN[A-Z]+|TIMEDOUT|NOENT|ACCES|ADDRINUSE|NOSPC)\b"
    r'|HTTP/[\d.]+"? 5\d\d\b|\b(?:GET|POST|PUT|PATCH|DELETE) \S+ 5\d\d\b|\bstatus[=:] ?5\d\d\b'
    r"|\w(?:Error|Exception)\b|\bERR\b|^E  |^\s*[✗✘✕\xd7●] |^\S+\.\w+:\d+:\d+:? |\bwarning(?:\[\w+\])?: "
)
_NONE_FAILED = re.compile(
    r"(?i)(?:^|[,;:(=] ?|with )(?:0|no) (?:errors?|fail\w*)"
    r"|\b(?:errors?|fail\w*)\"?[=:] ?(?:0|null|none|false|\[\])(?=\s*(?:[,;)}]|\w+[=:]|$))"
)
# From one of these on, a test runner prints nothing but failures and its summary.
_FAILURE_REPORT = re.compile(
    r"=+ (?:FAILURES|ERRORS) =+|failures:|⎯+ .*(?:Failed|Errors?).*|\s*\d+ failing|\s*● .* \u203a .*"
    r"|(?:FAIL|ERROR): test.*"
)
_EXPLAINS = re.compile(r"\s|\d+ +\||>|goroutine |Caused by|Expected|Received")
_MAX_EXPLANATION_LINES = 200
_MAX_LINE_LENGTH = 2000


def failure_lines(lines: Sequence[str]) -> frozenset[int]:
    """The indexes of the lines that report a failure, and of those that explain it."""
    found: set[int] = set()
    explained_until = 0
    for index, whole in enumerate(lines):
        line = whole[:_MAX_LINE_LENGTH]
        if not _FAILURE_HINT.search(line.lower()) or _PASSED.fullmatch(line):
            continue
        if _FAILURE_REPORT.fullmatch(line.rstrip()):
            rest = range(index, len(lines))
            return frozenset(
                found.union(at for at in rest if not _PASSED.fullmatch(lines[at][:_MAX_LINE_LENGTH]))
            )
        if _FAILURE.search(_NONE_FAILED.sub("", line)):
            found.add(index)
            if index >= explained_until:
                explained_until = _end_of_explanation(lines, index)
                found.update(range(_start_of_go_test(lines, index), explained_until))
    return frozenset(found)


def _end_of_explanation(lines: Sequence[str], index: int) -> int:
    """A trace, a code frame or an assertion's detail: indented under the failure, perhaps after a gap."""
    depth, end = _indent(lines[index]), index + 1
    is_go_panic = lines[index].startswith("panic: ")
    for at in range(index + 1, min(len(lines), index + _MAX_EXPLANATION_LINES)):
        line = lines[at][:_MAX_LINE_LENGTH]
        if not line.strip():
            continue
        continues = _indent(line) > depth or (depth == 0 and _EXPLAINS.match(line)) or is_go_panic
        if not continues and "Traceback (most recent" in lines[index]:
            return at + 1  # what was raised, whatever its name
        if not continues or _PASSED.fullmatch(line):
            break
        end = at + 1
    return end


def _start_of_go_test(lines: Sequence[str], index: int) -> int:
    """`go test -v` prints a test's messages before its verdict."""
    start = index
    if lines[index].startswith("--- FAIL"):
        while start > max(0, index - _MAX_EXPLANATION_LINES) and lines[start - 1].startswith((" ", "\t")):
            start -= 1
    return start


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
