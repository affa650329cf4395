"""The checks that run in hooks beside the guard. Each has a mode in the `[gates]` settings."""
