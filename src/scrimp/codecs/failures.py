"""Guess which lines report a failure, as a second safeguard where more than noise may be hidden.

No list of words is complete, so the default does not rest on this one: it hides only what it recognises.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

# What CI services, Compose, BuildKit and Turborepo put before every line.
_LOG_PREFIX = re.compile(
    r"(?:[^\t]{1,100}\t[^\t]{1,100}\t)?\ufeff?\[?\d{4}-\d\d-\d\d[T ][\d:.]+Z?\]? "
    r"|[\w.-]+ +\| |#\d+ \d+\.\d+ |[\w@/.-]+:[a-z][\w:-]*: "
)
_PASSED = re.compile(
    r"\s*(?:"
    r"\S+::.* PASSED\b.*|PASSED \S+::.*|\[gw\d+\] \[ *\d+%\] PASSED .*"  # pytest -v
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
    r"|segm|timed out|killed|refused|undefined|no such|warn|(?:^| )e  |[✗✘✕✖❌\xd7●⎯]|:\d+:"
    r"|exit|rejected|no space|out of mem|dumped|deadlock|backoff|unhealthy|http/|^(?:uu|aa|dd|du|ud) "
)
_FAILURE = re.compile(
    r"(?i:\b(?:errors?|err!|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception|traceback|denied|aborted"
    r"|critical|segmentation fault|timed out|killed|refused|not found|not ok|cannot|can't|unable to"
    r"|undefined (?:reference|symbol)|no such file|assertion|rejected|no space left|out of memory"
    r"|core dumped|deadlock|unhealthy|exit(?:ed)?(?: with)?(?: status| code)? \(?[1-9]\d*)\b)"
    r"|^(?:UU|AA|DD|DU|UD) |WARNING: |BackOff\b|OOMKilled"
    r"|^CONFLICT |: \*\*\* |\bE(?:CONN[A-Z]+|TIMEDOUT|NOENT|ACCES|ADDRINUSE|NOSPC)\b"
    r'|HTTP/[\d.]+"? [45]\d\d\b|\b(?:GET|POST|PUT|PATCH|DELETE) \S+ 5\d\d\b|\bstatus[=:] ?5\d\d\b'
    r"|\w(?:Error|Exception)\b|\bERR\b|^E  |^\s*[✗✘✕✖❌\xd7●] "
    r"|^\S+\.\w+:\d+:(?:\d+:? | [^\s:]+: )|\bwarning(?:\[\w+\])?: "
)
_NONE_FAILED = re.compile(
    r"(?i)(?:^|[,;:(=] ?|with )(?:0|no) (?:errors?|fail\w*)"
    r"|\b(?:errors?|fail\w*)\"?[=:] ?(?:0|null|none|false|\[\])(?=\s*(?:[,;)}]|\w+[=:]|$))"
)
# From one of these on, a test runner prints nothing but failures and its summary.
_FAILURE_REPORT = re.compile(
    r"=+ (?:FAILURES|ERRORS) =+|failures:|⎯+ .*(?:Failed|Errors?).*|\s*\d+ failing|\s*● .* \u203a .*"
    r"|(?:FAIL|ERROR): test.*|There (?:was|were) \d+ (?:failure|error)s?:"
)
_EXPLAINS = re.compile(r"\s|\d+ +\||>|goroutine |Caused by|Expected|Received")
_MAX_EXPLANATION_LINES = 200
_MAX_LINE_LENGTH = 2000


def failure_lines(printed: Sequence[str]) -> frozenset[int]:
    """The indexes of the lines that report a failure, and of those that explain it."""
    found: set[int] = set()
    explained_until = 0
    lines = [unprefixed(line[:_MAX_LINE_LENGTH]) for line in printed]
    for index, line in enumerate(lines):
        whole = printed[index][:_MAX_LINE_LENGTH]  # what looks like a prefix may be `ERROR:root: `
        if not _FAILURE_HINT.search(whole.lower()) or _PASSED.fullmatch(line):
            continue
        if _FAILURE_REPORT.fullmatch(line.rstrip()):
            rest = range(index, len(lines))
            return frozenset(found.union(at for at in rest if not _PASSED.fullmatch(lines[at])))
        if any(_FAILURE.search(_NONE_FAILED.sub("", text)) for text in {line, whole}):
            found.add(index)
            if index >= explained_until:
                explained_until = _end_of_explanation(lines, index)
                found.update(range(_start_of_go_test(lines, index), explained_until))
    return frozenset(found)


def _end_of_explanation(lines: Sequence[str], index: int) -> int:
    """A trace, a code frame or an assertion's detail: indented under the failure, perhaps after a gap."""
    depth, end = indent_of(lines[index]), index + 1
    is_go_panic = lines[index].startswith("panic: ")
    for at in range(index + 1, min(len(lines), index + _MAX_EXPLANATION_LINES)):
        line = lines[at]
        if not line.strip():
            continue
        continues = indent_of(line) > depth or (depth == 0 and _EXPLAINS.match(line)) or is_go_panic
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


def unprefixed(line: str) -> str:
    """Return a line of a log without the job, service or time that stands before every line."""
    return line[prefix.end() :] if (prefix := _LOG_PREFIX.match(line)) else line


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
