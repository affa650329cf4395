"""Read from a Claude Code session's transcript whether its model has the expand tool.

The transcript lists the tools of each request, after every flag, deny rule and server failure has had its
effect. A tool that is taken away later stays in that list, and a separate row retracts it.
"""

from __future__ import annotations

import json
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from scrimp.core.hooks import CLAUDE_EXPAND_TOOL

_WANTED_ROWS = (b'"api-request"', b'"api-request-shape"', b'"deferred_tools_delta"')


def has_expand_tool(transcript: str) -> bool:
    """False unless the transcript shows that it is there."""
    try:
        path = Path(transcript)
        return path.is_file() and _reader_of(path, path.stat().st_ino).has_tool()
    except (OSError, ValueError):
        return False


class _Reader:
    """Reads only what the file has gained since the last call."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset, self._lock = path, 0, threading.Lock()
        self._shapes: dict[str, bool] = {}  # by hash: whether those tools include ours
        self._is_listed = self._is_retracted = False

    def has_tool(self) -> bool:
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):  # it is still being written
                    break
                self._offset += len(line)
                if any(kind in line for kind in _WANTED_ROWS):
                    with suppress(ValueError, LookupError, TypeError, AttributeError):
                        self._note(json.loads(line))
            return self._is_listed and not self._is_retracted

    def _note(self, row: dict[str, Any]) -> None:
        if row["type"] == "api-request-shape":
            if tools := row["shape"]["tools"]:  # a side request, as for a title, has none
                self._shapes[row["shapeHash"]] = _holds_ours(tools)
        elif row["type"] == "api-request":
            self._is_listed = self._shapes.get(row["shapeHash"], self._is_listed)
        elif _holds_ours((change := row["attachment"]).get("retractedTools", ())):
            self._is_retracted = True
        elif CLAUDE_EXPAND_TOOL in change.get("restoredNames", ()):
            self._is_retracted = False


@lru_cache(64)
def _reader_of(path: Path, _inode: int) -> _Reader:
    return _Reader(path)


def _holds_ours(tools: list[dict[str, Any]]) -> bool:
    return any(tool.get("name") == CLAUDE_EXPAND_TOOL for tool in tools)
