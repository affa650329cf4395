from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from scrimp.core.settings.section import Section


class GatewaySettings(Section, frozen=True):
    """The `[gateway]` table."""

    # To serve as one.
    host: str = "127.0.0.1"
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    require_tokens: bool = False  # even of the owner's launches and before there are members, as behind nginx
    daily_usd: Annotated[float, Meta(ge=0)] | None = None  # for each member who has no budget of their own
    warn_at: Annotated[float, Meta(ge=0, le=1)] = 0.8  # of a budget
    drain_seconds: Annotated[float, Meta(ge=0)] = 600  # that open replies get after SIGTERM

    # To use one.
    url: Annotated[str, Meta(pattern=r"^\s*(https?://\S+)?\s*$")] = ""
    token: str = ""

    @property
    def is_on_loopback(self) -> bool:
        return self.host in ("127.0.0.1", "::1", "localhost")

    @property
    def needs_tokens(self) -> bool:
        return self.require_tokens or not self.is_on_loopback
