"""The skill that tells an agent when to ask the judge. Only a user who has asked for the judge gets it."""

from __future__ import annotations

import shlex
from importlib.resources import files
from pathlib import Path

from scrimp.agents.hosts.host import Change, Target, own_file
from scrimp.daemon.lifecycle import SCRIMP_COMMAND


def skill_changes(folder: Path, target: Target, is_wanted: bool) -> list[Change]:
    """`folder` holds the host's `skills`."""
    path, mark = folder / "skills/scrimp-judge/SKILL.md", b"<!-- Written by `scrimp setup --judge`. -->"
    if not (is_wanted and target.wants_judge):
        return own_file(path, mark, None)
    command = shlex.join([*SCRIMP_COMMAND, "judge", "ask", "--json", "--home", str(target.home)])
    skill = (files(__package__) / "skill.md").read_text(encoding="utf-8").replace("{command}", command)
    return own_file(path, mark, b"%s\n%s\n" % (skill.encode(), mark))
