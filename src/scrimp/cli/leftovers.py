"""Delete the files in a home that are not the store's: indexes, splits, logs and dead launches' folders."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scrimp.agents.launch_folders import launch_folders
from scrimp.audit.memory import MEMORY_FILE
from scrimp.core.errors import ScrimpError


def purge_leftovers(home: Path, before: float, *, dry_run: bool) -> Counter[str]:
    """Returns how many of each kind went, or in a dry run would go."""
    counts = Counter[str]()
    for kind, path in list(_leftovers(home, before)):
        counts[kind] += 1
        try:
            if not dry_run:
                _delete(kind, path)
        except OSError as error:
            raise ScrimpError(f"cannot delete {path} ({error.strerror}); delete it by hand") from error
    return counts


def _leftovers(home: Path, before: float) -> Iterator[tuple[str, Path]]:
    for folder, is_running in launch_folders(home).items():
        if not is_running:
            yield "launch folders", folder
    for index in {path.name.partition(".")[0] for path in home.glob("graphs/*.sqlite*")}:
        parts = list(home.glob(f"graphs/{index}.sqlite*"))  # with its journal
        if all(_is_older(part, before) for part in parts):
            yield from (("index files", part) for part in parts)
    # By exact name, since --home may be a folder that holds the user's own files too.
    for path in (home / "proxy.log", home / "judge/server.log"):
        if _is_older(path, before) and path.stat().st_size:
            yield "logs", path
    drafts = [*home.glob(".draft-*"), *home.glob("*/.draft-*"), *home.glob("originals/*/*/.draft-*")]
    for path in (home / "split/train.jsonl", home / "split/test.jsonl", *drafts):
        if _is_older(path, before):
            yield "other files", path
    if (home / MEMORY_FILE).exists():  # it names transcripts, and `audit` makes it anew
        yield "other files", home / MEMORY_FILE


def _is_older(path: Path, before: float) -> bool:
    try:
        return path.stat().st_mtime < before
    except FileNotFoundError:
        return False


def _delete(kind: str, path: Path) -> None:
    with suppress(FileNotFoundError):
        if kind == "logs":
            os.truncate(path, 0)  # a running server goes on appending to it
        elif kind == "launch folders":
            shutil.rmtree(path)
        else:
            path.unlink()
