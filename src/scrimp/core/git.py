"""Find the Git repository around a folder, without running Git."""

from pathlib import Path


def git_root(folder: Path) -> Path:
    """Return the top of the working tree that holds `folder`, or `folder` itself if there is none."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
