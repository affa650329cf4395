"""What an agent wraps around a tool's output. A frame is always shown whole and in place."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

_OPENING = re.compile(
    r"(Exit code:? -?\d+|Command: .*|Chunk ID: \w+|Wall time:? .*|Process (exited|running) with .*"
    r"|Original token count: \d+|Total output lines: \d+|Output:|OBSERVATION:"
    r"|Script (completed|failed|running).*"
    r"|Warning: truncated output.*|Output too large.*|Preview \(first .*|IMPORTANT: The file content .*"
    r"|Found \d+ .*|Here's the result of running .*|\[\S+#[0-9A-F]{4}\]|</?[a-z_-]+>|<([a-z_]+)>.*</\4>)\r?"
)
_CLOSING = re.compile(
    r"(</[a-z_-]+>|\(End of file.*|\(Showing .*|\[Showing .*|\[\d+ more lines .*|Exit Code: \d+|Signal: .*"
    r"|Process Group PGID: \d+|Wall time: .*|Command exited with code \d+|Shell cwd was reset .*|)\r?"
)
_REMINDER = "<system-reminder>"
_MAX_FRAME_LENGTH = 12


def inside_frame(lines: Sequence[str]) -> range:
    """The lines that are the tool's own output."""
    start, stop = 0, len(lines)
    while start < min(stop, _MAX_FRAME_LENGTH) and _OPENING.fullmatch(lines[start]):
        start += 1
    if _REMINDER in lines:  # instructions that the agent appends
        stop = max(start, lines.index(_REMINDER))
    floor = max(start, stop - _MAX_FRAME_LENGTH)
    while stop > floor and _CLOSING.fullmatch(lines[stop - 1]):
        stop -= 1
    return range(start, stop)


class Wrapped(NamedTuple):
    """Output that a script printed as a member of a JSON object, as Codex's code mode often does."""

    before: str
    text: str
    after: str

    def around(self, shown: str) -> str:
        return self.before + json.dumps(shown, ensure_ascii=False) + self.after if self.before else shown


def unwrap(text: str) -> Wrapped:
    """`around(text)` always gives back exactly what came in."""
    if text.startswith("{") and "\n" not in text.rstrip():
        try:
            members = json.loads(text)
        except (ValueError, RecursionError):
            members = {}
        for key in ("output", "stdout", "content"):
            if isinstance(inner := members.get(key), str) and "\n" in inner:
                before, found, after = text.partition(json.dumps(inner, ensure_ascii=False))
                if found:
                    return Wrapped(before, inner, after)
    return Wrapped("", text, "")
