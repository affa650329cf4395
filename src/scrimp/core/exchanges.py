"""The ledger's row: one request to a provider, and its reply."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from scrimp.core.usage import Usage


class RequestKind(StrEnum):
    TURN = "turn"  # the user has spoken
    CONTINUATION = "continuation"  # tool results go back to the model
    AUXILIARY = "auxiliary"  # a title, a token count, the agent's own compaction
    UNREAD = "unread"


class Fault(StrEnum):
    """Why a request was relayed with no new edit, or not at all."""

    UNDECODABLE = "undecodable"
    UNPARSEABLE = "unparseable"
    WRONG_SHAPE = "wrong_shape"
    TOO_LARGE = "too_large"
    STORE_UNAVAILABLE = "store_unavailable"
    INTERNAL_ERROR = "internal_error"
    RECOVERY_ROUTE_MISSING = "recovery_route_missing"
    UPSTREAM_UNREACHABLE = "upstream_unreachable"


class Metering(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"  # the stream was interrupted: the counts are those known by then
    NONE = "none"  # the reply stated no usage


@dataclass(slots=True, kw_only=True)
class Exchange:
    id: str
    at: float
    agent: str
    dialect: str
    run: str = ""
    project: str = ""
    thread: str = ""
    kind: RequestKind = RequestKind.UNREAD
    model: str = ""
    subscription: bool = False
    status: int = 0
    fault: Fault | None = None
    metering: Metering = Metering.NONE
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None  # None where the price is unknown
    # The rest is estimated, never billed.
    saved_tokens: int = 0
    saved_usd: float = 0.0
    potential_usd: float = 0.0
    recoveries: int = 0
    recovery_usd: float = 0.0
    engine_ms: float = 0.0
