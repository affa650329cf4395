"""The System One wire format and the `/score` one, in both directions. No I/O."""
