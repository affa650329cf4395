"""Turn the bytes of a user's file into text."""

import math


def decode_file(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, less any byte order mark. Other bytes become U+FFFD."""
    from charset_normalizer import from_bytes  # slow to import

    # Statistics would misread short files, so these options leave only the test of what decodes.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=math.inf,
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    return data.decode(errors="replace") if match is None else str(match)
