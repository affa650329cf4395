"""A pin: what was decided about one place in a conversation, replayed from then on."""

from __future__ import annotations

import msgspec

from scrimp.core.features import Recovery


class Pin(msgspec.Struct, frozen=True, omit_defaults=True):
    """Holds the text shown, never a recipe. `Pin()` means "leave it alone".

    Pins are stored under these field names: add fields with defaults, and never rename one.
    """

    shown: bytes | None = None  # the JSON string that stands in for the result
    ref: str = ""
    gaps: tuple[tuple[int, int], ...] = ()  # the original's lines that are not shown, from 1, inclusive
    recovery: Recovery = Recovery.NONE  # the route that withheld text depends on
    needs: tuple[bytes, ...] = ()  # keys of the earlier text that it points at
    saved_tokens: int = 0
    potential_tokens: int = 0  # what would have been saved, had the codec been applied
    recovered_tokens: int = 0  # this result is text that the model had to fetch back


LEAVE_ALONE = Pin()
