"""Find an agent's program."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from scrimp.core.errors import ScrimpError

_NPM_TARGET = re.compile(r'"%~?dp0%?\\([^"]+)"\s+%\*')
_SPECIAL_TO_CMD = re.compile(r'["%!^&|<>\r\n]')


def command_line(program: Path, arguments: Sequence[str]) -> list[str]:
    """cmd.exe would parse the arguments again, so npm's launchers on Windows are stepped over."""
    if program.suffix.lower() not in (".cmd", ".bat"):
        return [str(program), *arguments]
    if launched := _NPM_TARGET.search(text := program.read_text(errors="replace")):
        target = program.parent.joinpath(*launched[1].split("\\"))
        named = re.search(r'SET "_prog=(\w+)"', text)
        interpreter = [_beside(program, named[1])] if named else []
        return [*interpreter, str(target), *arguments]
    if any(map(_SPECIAL_TO_CMD.search, arguments)):
        raise ScrimpError(f"{program} cannot pass on these arguments unchanged; put its .exe first on PATH")
    return [str(program), *arguments]


def find_program(name: str) -> Path | None:
    found = shutil.which(name)
    return Path(found) if found else None


def version_of(name: str) -> tuple[int, ...]:
    """Empty if the program is missing, or does not say."""
    if not (program := find_program(name)):
        return ()
    try:
        said = subprocess.check_output(
            command_line(program, ["--version"]),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=10,
        )
    except (OSError, subprocess.SubprocessError):
        return ()
    number = re.search(rb"(\d+)\.(\d+)\.(\d+)", said)
    return tuple(map(int, number.groups())) if number else ()


def _beside(launcher: Path, interpreter: str) -> str:
    own = launcher.with_name(f"{interpreter}.exe")
    return str(own if own.exists() else find_program(interpreter) or interpreter)
