"""Claude Code: how it is launched, how its hooks are installed, and the format of their events."""
