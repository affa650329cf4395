"""The `compact` slot: the one edit to what was already sent, made only where it pays for its rewrite."""
