"""One request from end to end: read it, decide, pin, splice, and account for its reply."""
