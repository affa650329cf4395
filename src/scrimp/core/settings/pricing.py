from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

from scrimp.core.settings.section import Section

Price = Annotated[float, Meta(ge=0, le=1e6)]


class ModelPrice(Struct, frozen=True, forbid_unknown_fields=True):
    """Dollars per million tokens. An unset cache price is that of input, and a long write that of a short."""

    input: Price
    output: Price
    cache_read: Price | None = None
    cache_write: Price | None = None
    cache_write_long: Price | None = None


class PricingSettings(Section, frozen=True):
    """The `[pricing]` table."""

    models: dict[str, ModelPrice] = {}  # noqa: RUF012 - msgspec copies it
