"""Parse a tool result: its lines, the agent's frame around them, and their numbers."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from scrimp.codecs.failures import failure_lines
from scrimp.codecs.intent import Intent, Kind
from scrimp.core.references import split_lines

_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9]|[78M=>])")
_BACKSPACES = re.compile(r"\x08{2,}")
_PROGRESS = re.compile(r"\d ?%|\d ?(?:/|of) ?\d|\d ?[kKMG]i?B\b|[#=.]{3}|[\u2588-\u258f\u2501\u2800-\u28ff]")
_FIELDS = re.compile(r"\S[,;\t]\S")
_NUMBER_STYLES = (
    re.compile(r" *(\d{1,7})(?:\t|→|$)"),  # Claude Code, `nl`, `cat -n`
    re.compile(r"(?:<content>)?(\d{1,7}):(?: |$)"),  # OpenCode
    re.compile(r" *(\d{1,7})[:|]"),  # oh-my-pi, Hermes
)
_NUMBERING_COMMAND = re.compile(r"nl\b(?<!\wnl)|cat(?<!\wcat) +-\w*n")  # a literal first is quicker
_PLAIN_NL = re.compile(r"\bnl\b(?![^|;&\n]*(?:-b ?a|--body-numbering=a))")
_EDIT_TAG = re.compile(r"\[\S+#[0-9A-F]{4}\]")
_DIFF_START = re.compile(r"^diff --git |^@@ -\d", re.MULTILINE)

_HIT_PATH = r"(?:[A-Za-z]:)?[^\s:\"'=(<>{}\[][^:\"'=<>{}\t]{0,400}?"
_HIT = re.compile(rf"({_HIT_PATH}):(?:\d+:|(?<=\.\w:)|(?<=\.\w\w:)|(?<=\.\w\w\w:))")

_FRAME_OPENING = re.compile(
    r"(Exit code:? -?\d+|Command: .*|Chunk ID: \w+|Wall time:? .*|Process (exited|running) with .*"
    r"|Original token count: \d+|Total output lines: \d+|Output:|OBSERVATION:"
    r"|Script (completed|failed|running).*"
    r"|Warning: truncated output.*|Output too large.*|Preview \(first .*|IMPORTANT: The file content .*"
    r"|Found \d+ .*|Here's the result of running .*|\[\S+#[0-9A-F]{4}\]|</?[a-z_-]+>|<([a-z_]+)>.*</\4>)\r?"
)
_FRAME_CLOSING = re.compile(
    r"(</[a-z_-]+>|\(End of file.*|\(Showing .*|\[Showing .*|\[\d+ more lines .*|Exit Code: \d+|Signal: .*"
    r"|Process Group PGID: \d+|Wall time: .*|Command exited with code \d+|Shell cwd was reset .*|)\r?"
)
_REMINDER = "<system-reminder>"
_MAX_FRAME_LINES = 12


class Numbered(NamedTuple):
    """The number that a tool put before a line."""

    number: int
    width: int  # of the prefix


@dataclass(frozen=True, eq=False)
class Reading:
    """A tool result, parsed on demand. Lines are indexed from 0 here, and from 1 wherever they are shown."""

    text: str
    intent: Intent
    agent_edits_by_number: bool = False

    @cached_property
    def lines(self) -> list[str]:
        """The lines as a terminal would leave them. A file's are never cleaned: an edit must match them."""
        lines = split_lines(self.text)
        if self.shows_files or not any(control in self.text for control in "\x1b\r\b"):
            return lines
        return [_as_displayed(line) for line in lines]

    @property
    def shows_files(self) -> bool:
        return Kind.READ in self.intent.kinds or bool(self.intent.edited_paths) or self._has_plain_diff

    @property
    def _has_plain_diff(self) -> bool:
        return self.has_diff and "\x1b" not in self.text

    @cached_property
    def has_diff(self) -> bool:
        return "@@ -" in self.text and bool(_DIFF_START.search(_ESCAPE.sub("", self.text)))

    def is_only(self, *kinds: Kind) -> bool:
        return self.intent.kinds.issubset(kinds)

    @cached_property
    def body(self) -> range:
        return inside_frame(self.lines)

    @cached_property
    def edits_by_number(self) -> bool:
        return self.agent_edits_by_number or bool(self.lines and _EDIT_TAG.fullmatch(self.lines[0]))

    @cached_property
    def numbers(self) -> dict[int, Numbered]:
        """The lines that the tool itself numbered. Numbers that are a file's own text are not among them."""
        commands = self.intent.commands
        styles: tuple[re.Pattern[str], ...]
        if commands:
            styles = _NUMBER_STYLES[:1] if any(map(_NUMBERING_COMMAND.search, commands)) else ()
        else:
            styles = _NUMBER_STYLES if self.intent.paths or self.intent.edited_paths else ()
        for style in styles:
            matches = ((index, style.match(self.lines[index])) for index in self.body)
            found = {index: Numbered(int(m[1]), m.end()) for index, m in matches if m}
            counted = {index: own for index, own in found.items() if _is_in_sequence(found, index)}
            if counted and (commands or len(counted) >= 0.8 * len(self.body)):
                return counted
        return {}

    @cached_property
    def content(self) -> list[str]:
        """The lines without the tool's numbers."""
        if not self.numbers:
            return self.lines
        content = list(self.lines)
        for index, numbered in self.numbers.items():
            content[index] = content[index][numbered.width :]
        return content

    @cached_property
    def whole_file(self) -> str:
        """The path, if this is one file read from its first line with no range asked for."""
        intent = self.intent
        is_one_read = len(intent.printed) == 1 and len(intent.paths) == 1 and self.is_only(Kind.READ)
        return intent.paths[0] if is_one_read and not intent.is_ranged else ""

    def file_line(self, index: int) -> int | None:
        """The line's number in its file, where that is certain."""
        if index in self.numbers:
            return None if self._skips_blank_lines else self.numbers[index].number
        if self.whole_file and not self.numbers and self._starts_at_the_top:
            return index - self.body.start + 1
        return None

    @cached_property
    def _skips_blank_lines(self) -> bool:
        return any(map(_PLAIN_NL.search, self.intent.commands))

    @cached_property
    def _starts_at_the_top(self) -> bool:
        """False where the agent's own cut, or an `echo` before the read, may have shifted the lines."""
        prints_more = any(re.search(r"[;&\n]", command.strip()) for command in self.intent.commands)
        return not prints_more and not re.search(r"(tokens|characters|lines|output) truncated", self.text)

    @cached_property
    def failures(self) -> frozenset[int]:
        """Lines that seem to report or explain a failure. Neither `deep` nor a plugin may hide one."""
        kinds = self.intent.kinds
        is_report = Kind.OUTPUT in kinds or (Kind.DATA in kinds and not self.intent.edited_paths)
        return failure_lines(self.content) if is_report else frozenset()

    def size(self, start: int, stop: int) -> int:
        """Characters of content."""
        return self._sizes[stop] - self._sizes[start]

    @cached_property
    def _sizes(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.content)]


def _is_in_sequence(found: dict[int, Numbered], index: int) -> bool:
    number = found[index].number
    neighbours = ((found.get(index + step), number + step) for step in (-1, 1))
    return any(other and other.number == expected for other, expected in neighbours)


def _is_progress(state: str) -> bool:
    """Whether this is a progress bar, and not a table's row ending in CR or an overwritten failure."""
    return bool(_PROGRESS.search(state)) and not _FIELDS.search(state) and not failure_lines([state])


def _as_displayed(line: str) -> str:
    """Without colour, and without the earlier states of a progress line."""
    line = _BACKSPACES.sub("\r", _ESCAPE.sub("", line))
    text = line.rstrip("\r")
    if "\r" not in text:
        return line
    *earlier, last = [state for state in text.split("\r") if state.strip()] or [""]
    # Only a state that looks like the next one was redrawn; anything else was a line of its own.
    shapes = [re.sub(r"[\W\d_]+|[kKMG]i?B", "", state) for state in (*earlier, last)]
    kept = [
        state
        for state, shape, following in zip(earlier, shapes, shapes[1:], strict=False)
        if shape not in following or not _is_progress(state)
    ]
    return "\r".join([*kept, last]) + line[len(text) :]


def hit_path(line: str) -> str:
    """The path that a search hit begins with, if any."""
    match = _HIT.match(line)
    is_path = (
        match and ("/" in match[1] or "." in match[1]) and (" " not in match[1] or match[1].count("/") > 1)
    )
    return match[1] if match and is_path else ""


# The frame: what an agent wraps around a tool's output. It is always shown whole and in place.


def inside_frame(lines: Sequence[str]) -> range:
    """The lines that are the tool's own output."""
    start, stop = 0, len(lines)
    while start < min(stop, _MAX_FRAME_LINES) and _FRAME_OPENING.fullmatch(lines[start]):
        start += 1
    if _REMINDER in lines:  # instructions that the agent appends
        stop = max(start, lines.index(_REMINDER))
    floor = max(start, stop - _MAX_FRAME_LINES)
    while stop > floor and _FRAME_CLOSING.fullmatch(lines[stop - 1]):
        stop -= 1
    return range(start, stop)


class JsonWrapped(NamedTuple):
    """Output inside a JSON object, as Codex's code mode often prints it, with the JSON on either side."""

    before: str
    text: str
    after: str

    def around(self, shown: str) -> str:
        return self.before + json.dumps(shown, ensure_ascii=False) + self.after if self.before else shown


def unwrap(text: str) -> JsonWrapped:
    """Take the output out of its JSON object, if it is in one. `around(text)` gives back what came in."""
    if text.startswith("{") and "\n" not in text.rstrip():
        try:
            members = json.loads(text)
        except (ValueError, RecursionError):
            members = {}
        for key in ("output", "stdout", "content"):
            if isinstance(inner := members.get(key), str) and "\n" in inner:
                before, found, after = text.partition(json.dumps(inner, ensure_ascii=False))
                if found:
                    return JsonWrapped(before, inner, after)
    return JsonWrapped("", text, "")
