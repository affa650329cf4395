"""The seam through which a router sends a request to another model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from scrimp.core.exchanges import Exchange
from scrimp.engine.context import RequestContext


@dataclass(frozen=True, kw_only=True)
class Detour:
    model: str
    rewrite: Callable[[bytes], bytes]  # of the finished body, with every pinned edit in it
    headers: Mapping[str, str | None] = field(
        default_factory=dict
    )  # to set, by lower-case name; None removes


class Steering(Protocol):
    def steer(self, context: RequestContext, exchange: Exchange, headers: Mapping[str, str]) -> Detour | None:
        """Called once for each billed request, before the slots, whether or not `route` is applied.

        `view` is priced for the model that the client asked for; `exchange.kind` tells an auxiliary call.
        """

    def refused(self, user: str, exchange: Exchange, detour: Detour, status: int) -> None:
        """The target refused, and the request goes again as the client asked."""
