"""Rebuild a result from its shortened form and the earlier calls and results, as a careful model would.

It imports nothing from scrimp. It knows only what the headers and markers say.
"""

import re
from itertools import pairwise
from typing import NamedTuple

_HEADER = re.compile(r"\[scrimp: (.*)\]")
_ECHO = re.compile(r"\[… the line above, (\d+) more times\]")
_REPEAT = re.compile(r"\[… (\d+) more lines, the same as (?:in )?(.*)\]")
_NUMBER = re.compile(r"( *)(\d+)(\t|→|: |[:|]|$)")
_MEMBER = re.compile(r"\d+([-:])|:|--$")
_READS = re.compile(r"\b(?:cat|sed|nl|head|tail|awk|git show|Get-Content)\b")


class Seen(NamedTuple):
    """A call, and the lines of its result with their paths put back, and without their numbers."""

    tool: str
    arguments: dict
    lines: list

    @property
    def command(self):
        return "" if self.path else " ".join(self.arguments.get("command", "").split())

    @property
    def path(self):
        return next(filter(None, map(self.arguments.get, ("file_path", "filePath", "path"))), "")

    @property
    def written(self):
        """The new text of an edit, or None if this is no edit."""
        for text in self.arguments.values():
            if isinstance(text, str) and "*** Begin Patch" in text:
                return [line[1:] for line in text.split("\n") if not line.startswith("-")]
        edits = self.arguments.get("edits", [self.arguments])
        new = [
            text
            for edit in edits
            for key, text in edit.items()
            if key.startswith(("new", "content", "file_text"))
        ]
        return "\n".join(new).split("\n") if new else None

    def lines_as(self, name):
        """Its lines, if `name` may mean this call."""
        if files := re.fullmatch("what you wrote to (.*)", name):
            is_meant = all(file in str(self.arguments) for file in files[1].split(", "))
            return self.written if is_meant else None
        if file := re.fullmatch("your earlier read of (.*)", name):
            own = re.compile(rf"(?<![\w.-]){re.escape(file[1])}(?![\w.-])")
            is_read = (
                self.tool.lower().startswith("read") or "view" in self.arguments.values()
            ) and own.search(self.path)
            return (
                self.lines if is_read or (_READS.search(self.command) and own.search(self.command)) else None
            )
        if command := re.fullmatch("the earlier output of `(.*?)(…?)`", name):
            is_meant = self.command.startswith(command[1]) if command[2] else self.command == command[1]
            return self.lines if is_meant else None
        return self.lines if name == f"the earlier result of {self.tool}" else None


class Reader:
    """Give it each call of a thread in order, with the result as it was shown."""

    def __init__(self):
        self._seen = []

    def read(self, tool, arguments, shown):
        """Return the original, or None where the header says that lines are hidden."""
        lines, notes = shown.split("\n"), ""
        if header := next(filter(None, map(_HEADER.fullmatch, lines[:13])), None):
            notes = header[1]
            lines.remove(header[0])
        if "hits grouped by file" in notes:
            lines = list(_with_paths(lines))
        if "is numbered" in notes:
            lines = _with_numbers(lines)
        call = Seen(tool, arguments, [])
        is_numbered = _is_numbered(call, lines)
        call.lines.extend(_split(line)[1] if is_numbered else line for line in lines)
        original = None
        if not re.match(r"\d+ lines? hidden|old result", notes):
            original = "\n".join(self._unfolded(lines, call.lines) if "repeats folded" in notes else lines)
        self._seen.append(call)
        return original

    def _unfolded(self, lines, content):
        for at, line in enumerate(lines):
            if echo := _ECHO.fullmatch(line):
                run = [content[at - 1]] * int(echo[1])
            elif repeat := _REPEAT.fullmatch(line):
                anchor, count = content[at - 1], int(repeat[1])
                source = self._source(repeat[2], anchor, content[:at])
                run = source[source.index(anchor) + 1 :][:count]
                assert len(run) == count, f"{line} runs past the end of its source"
            else:
                yield line
                continue
            for step, one in enumerate(run, 1):
                yield one if lines[at - 1] == content[at - 1] else _counted(lines[at - 1], step) + one

    def _source(self, name, anchor, above):
        if name == "earlier in this output":
            return above
        for call in reversed(self._seen):
            if anchor in (lines := call.lines_as(name) or ()):
                return lines
        raise AssertionError(f"{name} does not show {anchor!r}")


def _is_numbered(call, lines):
    if call.command:
        return bool(re.search(r"\bnl\b|\bcat -n", call.command))
    return bool(call.path) and any(map(_NUMBER.match, lines[:8]))


def _split(line):
    """A line's number, if any, and its text."""
    number = _NUMBER.match(line)
    return (int(number[2]), line[number.end() :]) if number else (None, line)


def _counted(line, steps):
    """The prefix of the line that comes `steps` after a numbered one."""
    padding, number, separator = _NUMBER.match(line).groups()
    return str(int(number) + steps).rjust(len(padding + number) if padding else 0) + separator


def _with_numbers(lines):
    """Lines between two numbered ones get the numbers between, if they are just as many."""
    lines = list(lines)
    marks = [(at, number) for at, line in enumerate(lines) if (number := _split(line)[0]) is not None]
    for (start, first), (stop, last) in pairwise(marks):
        if last - first == stop - start and not any(line.startswith("[… ") for line in lines[start:stop]):
            for at in range(start + 1, stop):
                lines[at] = _counted(lines[start], at - start) + lines[at]
    return lines


def _with_paths(lines):
    path = ""
    for line in lines:
        if line.startswith("[in ") or line == "[end]":
            path = line[4:-1] if line != "[end]" else ""
        elif path and (member := _MEMBER.match(line)):
            yield line if line == "--" else path + (member[1] or "") + line
        else:
            path = ""
            yield line
