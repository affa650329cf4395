"""List a repository's files as git would, without needing git. Links are never followed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

_NEVER = {".git", ".hg", ".svn", "node_modules", "__pycache__"}
_NOT_SOURCE_MARKS = {"pyvenv.cfg", "CACHEDIR.TAG"}  # a virtual environment, a tool's cache
UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class _Rules:
    folder: str
    spec: GitIgnoreSpec


def list_files(root: Path, leave_out: frozenset[str]) -> Iterator[tuple[str, str]]:
    """Each file's path, and a stamp that changes when it does. `leave_out` holds absolute paths."""
    pending = [("", _read_rules(root / ".git/info/exclude", ""))]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(f"{root}/{folder}") as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            yield _storable(folder), UNREADABLE
            continue
        if folder and not _NOT_SOURCE_MARKS.isdisjoint(entries):
            continue
        if ".gitignore" in entries:
            rules = _read_rules(root / folder / ".gitignore", folder) + rules
        for name, entry in entries.items():
            path = folder + name
            if name in _NEVER or entry.path in leave_out:
                continue
            if entry.is_dir(follow_symlinks=False):
                if not _ignored(path + "/", rules):
                    pending.append((path + "/", rules))
            elif entry.is_file(follow_symlinks=False) and not _ignored(path, rules):
                yield _storable(path), _stamp(entry)


def _stamp(entry: os.DirEntry[str]) -> str:
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return UNREADABLE
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _storable(path: str) -> str:
    """A name that is not UTF-8 is spelled out; opening it then fails, and it is counted as unreadable."""
    return path.encode(errors="backslashreplace").decode()


def _read_rules(file: Path, folder: str) -> tuple[_Rules, ...]:
    try:
        if file.is_symlink() or not file.is_file():
            return ()
        lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return ()
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError):  # git passes over a malformed pattern too
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return (_Rules(folder, GitIgnoreSpec(patterns)),)


def _ignored(path: str, rules: tuple[_Rules, ...]) -> bool:
    for each in rules:  # the nearest file has the last word
        verdict = each.spec.check_file(path[len(each.folder) :]).include
        if verdict is not None:
            return verdict
    return False
