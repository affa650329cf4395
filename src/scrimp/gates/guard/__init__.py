"""Judge whether a shell command is destructive, without running it. A seat belt, not a sandbox."""

from scrimp.gates.guard.check import Guard
from scrimp.gates.guard.paths import Place
from scrimp.gates.guard.verdict import Level, Verdict

__all__ = ["Guard", "Level", "Place", "Verdict"]
