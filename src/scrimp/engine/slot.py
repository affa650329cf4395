"""The seam between the engine and each policy."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from scrimp.core.features import Feature
from scrimp.engine.cache import LongCacheEntry
from scrimp.engine.context import RequestContext
from scrimp.engine.planner import Proposal
from scrimp.providers.json_spans import Splice


@dataclass(slots=True)
class Changes:
    splices: list[Splice] = field(default_factory=list)
    betas: list[str] = field(default_factory=list)  # Anthropic's, to add to the client's
    hidden_tool_tokens: int = 0  # net; the client may have changed its tools since they were pinned
    added_marks: int = 0  # for a client that sets none
    marked_messages: set[int] = field(default_factory=set)  # by any slot
    lifetime: str = ""  # of the marks on the history, where we chose it
    anchor: LongCacheEntry | None = None


class Slot(Protocol):
    feature: Feature

    def propose(self, context: RequestContext) -> Iterable[Proposal]:
        """About `view.fresh` only. It runs whether or not the feature is applied."""

    def replay(self, context: RequestContext, changes: Changes) -> None:
        """Write what the history's pins hold. What was sent once must go again, applied or not."""
