"""Settings that an earlier release had. Files and stored settings that still hold one must keep working."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# Each key, and what `scrimp config` says of it. The variable of a removed setting is never read.
REMOVED = {
    "compact.ask_provider": "a pause dropped it, which changed the request",
}


def without_removed(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Copy a table of settings, less the removed ones. For a single section, pass a prefix: `judge.`."""
    kept = {}
    for name, value in table.items():
        key = prefix + name
        if isinstance(value, dict) and any(old.startswith(f"{key}.") for old in REMOVED):
            if inner := without_removed(value, f"{key}."):  # the whole section may be gone
                kept[name] = inner
        elif key not in REMOVED:
            kept[name] = value
    return kept
