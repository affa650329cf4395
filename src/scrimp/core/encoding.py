"""Turn the bytes of a user's file into text."""

from __future__ import annotations

import json


def decode_file(data: bytes) -> str:
    """Decode UTF-8 or UTF-16, less the byte order mark, and anything else as Windows-1252."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:  # a statistical detector would misread short, valid UTF-8, such as `€`
        return data.decode("cp1252", "replace")
