"""Tell the folder of a running launch from one that a killed launch left."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from scrimp.core.home import private_folder


@contextmanager
def launch_folder(folder: Path) -> Iterator[None]:
    """Create a launch's folder, mark it as in use, and delete it at the end."""
    try:
        with _lock(private_folder(folder)):
            yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def launch_folders(home: Path) -> dict[Path, bool]:
    """Each folder that is named after a run, and whether that is running. Those of `inject` are left out."""
    return {folder: _is_running(folder) for folder in home.glob("launches/" + "[0-9a-f]" * 16)}


def _is_running(folder: Path) -> bool:
    lock = _lock(folder)
    try:
        if Path(lock.lock_file).exists():
            lock.acquire(blocking=False)
            lock.release()
    except Timeout:
        return True
    return False


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "lock", mode=0o600)
