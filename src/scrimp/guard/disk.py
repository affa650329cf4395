"""Look at the disk for the guard, which never does so itself."""

from __future__ import annotations

from pathlib import Path

from scrimp.guard import Place


def place_at(cwd: Path) -> Place:
    project = next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)
    return Place(
        cwd=cwd, project=project, user_home=Path.home().resolve(), linked_worktree=_is_linked(project)
    )


def _is_linked(project: Path) -> bool:
    """A submodule's `.git` is a file too, but only a worktree's points at a folder with `commondir`."""
    try:
        pointer = (project / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        return (project / pointer / "commondir").is_file()
    except (OSError, ValueError):
        return False
