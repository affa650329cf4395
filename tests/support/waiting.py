"""Wait for another process or thread."""

import http.client
import time
from contextlib import suppress


def until(check, seconds=60):
    """Return the first true value of `check`. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError, http.client.HTTPException):
            if found := check():
                return found
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
