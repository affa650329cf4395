"""Judge whether a shell command is destructive, without running it. A seat belt, not a sandbox.

`shell` evaluates a script to the calls that it could make. `check` judges each call by `rules`, which ask
`paths` what a target is worth, and falls back on `wording`.
"""

from scrimp.guard.check import Guard
from scrimp.guard.paths import Workspace
from scrimp.guard.verdict import Level, Verdict

__all__ = ["Guard", "Level", "Verdict", "Workspace"]
