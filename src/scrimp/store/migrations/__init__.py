"""Forward-only schema changes."""
