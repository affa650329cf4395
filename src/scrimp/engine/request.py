"""A request on its way through the engine."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation
from scrimp.core.errors import ScrimpError
from scrimp.core.exchanges import Exchange
from scrimp.core.features import Feature
from scrimp.core.pins import Pin
from scrimp.core.runs import Run
from scrimp.engine.accounting import SavingsBasis
from scrimp.engine.detour import Detour
from scrimp.engine.threads import Thread
from scrimp.providers.dialect import Dialect


class PinsUnreadableError(ScrimpError):
    """Sending the request could change a prefix that was sent before, so the client must try again."""


@dataclass(frozen=True, kw_only=True)
class Inbound:
    dialect: Dialect
    path: str  # without the query
    body: bytes  # without its content encoding
    run: Run
    at: float
    headers: Mapping[str, str] = field(default_factory=dict)  # must take lower-case names


@dataclass(frozen=True, slots=True)
class Outbound:
    """What to send. `body` is the very object that came in, if nothing was changed."""

    body: bytes
    headers: Mapping[str, str | None] = field(
        default_factory=dict
    )  # to set, by lower-case name; None removes


@dataclass(kw_only=True)
class PreparedRequest:
    inbound: Inbound
    client: Client
    exchange: Exchange
    outbound: Outbound
    fallback: Outbound | None = None  # the model that the client asked for, should a detour be refused
    conversation: Conversation | None = None
    applied: frozenset[Feature] = frozenset()
    thread: Thread | None = None
    books: SavingsBasis | None = None
    is_billed: bool = True
    detour: Detour | None = None
    new_edits: Mapping[bytes, Pin] = field(default_factory=dict)  # those that no provider has accepted yet
    refused_detour: tuple[Detour, int] | None = None  # with the status that it got
    was_bypassed: bool = False
    is_plain: bool = False  # after a refusal, it goes without its new edits and our cache marks

    def without_content(self) -> PreparedRequest:
        """With no text and no credentials, to be kept after its reply."""
        inbound = replace(self.inbound, body=b"", headers={})
        return PreparedRequest(
            inbound=inbound, client=self.client, exchange=self.exchange, outbound=Outbound(b"")
        )
