"""A wait between two requests of one thread."""

from dataclasses import dataclass

SHORTEST_PAUSE = 150  # seconds; a shorter one threatens no cache, and is not recorded


@dataclass(slots=True)
class Pause:
    thread: str
    at: float  # when the request before it began, which is when a cache's life is counted from
    awaits_tool: bool
    seconds: float | None = None  # None while it lasts, which may be for good
