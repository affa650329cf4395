"""Judge whether a shell command is destructive, without running it. A seat belt, not a sandbox."""

from scrimp.guard.check import Guard
from scrimp.guard.paths import Place
from scrimp.guard.verdict import Level, Verdict

__all__ = ["Guard", "Level", "Place", "Verdict"]
