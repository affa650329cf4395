"""Start one of scrimp's own servers in the background."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from scrimp.core.home import private_folder

# -P keeps the working folder off the import path, so a repository cannot shadow our modules.
SCRIMP_COMMAND = (sys.executable, "-P", "-m", "scrimp")


def shim_command(host: str, home: Path) -> list[str]:
    """-S and -E skip `site` and the user's variables: most of a start's cost, and all of its surprises."""
    return [sys.executable, "-S", "-E", str(Path(__file__).parents[1] / "shim/client.py"), host, str(home)]


def start_detached(
    arguments: Sequence[str], log: Path, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Run `scrimp ARGUMENTS` apart from our terminal and our pipes, with its output in `log`."""
    descriptor = os.open(private_folder(log.parent) / log.name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        return subprocess.Popen(
            [*SCRIMP_COMMAND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=descriptor,
            stderr=descriptor,
            env=environment,
            cwd=log.parent,
            start_new_session=True,
        )
    finally:
        os.close(descriptor)


def last_line(log: Path) -> str:
    """What a server said before it died."""
    lines = log.read_text(errors="replace").strip().splitlines()
    return lines[-1].removeprefix("scrimp: ") if lines else "it said nothing"
