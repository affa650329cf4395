"""Delete a launch's files even if the launcher is killed. They may hold a copy of a key."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DELETE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


@contextmanager
def deleted_if_killed(folder: Path) -> Iterator[None]:
    """Keep a process in another session that deletes `folder` once the launcher and its agent are gone."""
    reader, writer = os.pipe()
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _DELETE_AT_END_OF_INPUT, folder],
        stdin=reader,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        os.close(reader)
        os.set_inheritable(writer, True)  # an agent that outlives its launcher still needs the files
        try:
            yield
        finally:
            watcher.kill()
            os.close(writer)
