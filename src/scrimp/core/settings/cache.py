from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from scrimp.core.settings.section import Section


class KeepaliveSettings(Section, frozen=True):
    on_subscription: bool = False  # there a refresh spends quota, not money
    daily_usd: Annotated[float, Meta(ge=0)] = 25.0  # the most that refreshes may cost in any 24 hours
    choose_lifetime: bool = True
