"""A project's notes: find them on the disk, and score them against a prompt."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from scrimp.features.relevance import Rules
from scrimp.hooks.gates.notes import Note

_FOLDERS = ("docs", "doc", "notes", "thoughts", "adr", "plans", "specs")
# Agents load the first three by themselves.
_NOTE = re.compile(
    rf"(?!(.*/)?(CLAUDE|AGENTS|GEMINI|CHANGELOG)(\.local)?\.md$)(({'|'.join(_FOLDERS)})/.+|[^/]+)\.md"
)
_MAX_FOLDERS, _MAX_NOTES = 200, 300
_OPENING = 600  # characters of a note that are scored


def is_note(path: str) -> bool:
    return bool(_NOTE.fullmatch(path))


def read_notes(project: Path) -> dict[str, str]:
    """The opening of each, by its path in the project. Links are not followed."""
    openings = {}
    for path in islice(_note_files(project), _MAX_NOTES):
        with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            openings[path.relative_to(project).as_posix()] = file.read(_OPENING)
    return openings


def scored(prompt: str, openings: Mapping[str, str]) -> dict[str, Note]:
    texts = [f"{path} {text[:_OPENING].strip()}" for path, text in openings.items()]
    return dict(zip(openings, map(Note, texts, Rules().scores(prompt, texts)), strict=True))


def _note_files(project: Path) -> Iterator[Path]:
    folders = [project]
    for folder in islice(folders, _MAX_FOLDERS):
        with contextlib.suppress(OSError):
            for path in sorted(folder.iterdir()):
                name = path.relative_to(project).as_posix()
                if path.is_symlink():
                    continue
                if is_note(name) and path.is_file():
                    yield path
                elif is_note(f"{name}/a.md") and path.is_dir():
                    folders.append(path)
