"""genai-prices' list of prices: the copy that it ships, and one that the user has downloaded."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

FEED_FILE = "prices.json"


def bundled_feed() -> DataSnapshot:
    from genai_prices.data_snapshot import get_snapshot  # its data takes a while to import

    return get_snapshot()


def downloaded_feed(home: Path) -> DataSnapshot | None:
    """A damaged copy counts as none, since a price must not stop a request. `pricing show` tells of it."""
    try:
        return parse_feed((home / FEED_FILE).read_bytes())
    except (OSError, ValueError):
        return None


def parse_feed(data: bytes) -> DataSnapshot:
    """Raises `ValueError` for anything but a list of prices."""
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import _providers_from_raw  # the library parses only what it fetches itself
    from genai_prices.units import UnitRegistry

    try:
        match json.loads(data):
            case {"units": dict(units), "providers": [_, *_] as providers}:
                registry = UnitRegistry(units)
                return DataSnapshot(_providers_from_raw(providers, registry), True, _registry=registry)
            case [_, *_] as providers:
                return DataSnapshot(_providers_from_raw(providers), True)
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError("malformed prices") from error
    raise ValueError("no prices")
