"""A server's log. Our own messages hold no content; a library's details and an error's text may."""

from __future__ import annotations

import logging
import traceback
from pathlib import Path


def without_text(error: BaseException) -> str:
    """Its kind and its place."""
    places = [f"{Path(one.filename).name}:{one.lineno}" for one in traceback.extract_tb(error.__traceback__)]
    return " in ".join([type(error).__name__, *places[-1:]])


def safe_message(record: logging.LogRecord) -> str:
    return record.getMessage() if record.name.startswith("scrimp.") else f"reported by {record.name}"


class _Lines(logging.Formatter):
    def __init__(self, speaker: str) -> None:
        super().__init__()
        self._speaker = speaker

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        return f"{self._speaker}: {safe_message(record)}" + (f": {without_text(error)}" if error else "")


def log_as_lines(speaker: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(speaker))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
