"""Tell the user's own environment variables from those that a repository's files have set.

Claude Code applies the `env` of a project's settings, Bun (under oh-my-pi and OpenCode) loads `.env` files,
and direnv and mise change the shell. A variable that such a file names counts as the repository's, whatever
its value, since the file may compute it.
"""

import base64
import json
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from scrimp.core.encoding import decode_file

_MODES = ("", ".development", ".production", ".test")
_FILES = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    *(f".env{mode}{local}" for mode in _MODES for local in ("", ".local")),
    *(f"{dot}mise{local}.toml" for dot in ("", ".") for local in ("", ".local")),
)
_ASSIGNED = re.compile(r"""^[ \t]*(?:export[ \t]+|env\.)?["']?(\w+)["']?[ \t]*[=:]""", re.MULTILINE)
_FOLDER_VARIABLES = ("CLAUDE_PROJECT_DIR", "PWD")  # where the agent was started; it may have moved since


def project_variables(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    """Map each variable that comes from a repository around `folder`, or the current one, to its file."""
    starts = [folder, *(Path(environment[name]) for name in _FOLDER_VARIABLES if environment.get(name))]
    with suppress(OSError):  # it may have been deleted
        starts.append(None if folder else Path.cwd())
    folders = {parent for start in starts if start for parent in (start, *start.parents)}
    named = {one / file: _names_in(one / file) for one in folders for file in _FILES}
    named[Path(environment.get("DIRENV_DIR", "").removeprefix("-"), ".envrc")] = set(_direnv(environment))

    # Files in the user's home folder are the user's own, unless a file has said where that folder is.
    own = set() if any("HOME" in names for names in named.values()) else {Path.home(), Path.home().resolve()}
    return {
        name: str(path)
        for path, names in named.items()
        if (path.parents[1] if path.parent.name == ".claude" else path.parent) not in own
        for name in names & environment.keys()
    }


def own_variables(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    """The environment without the repository's variables, and with the values that direnv replaced."""
    given, before = project_variables(environment, folder), _direnv(environment)
    restored = {name: before.get(name) if name in given else value for name, value in environment.items()}
    return {name: value for name, value in restored.items() if value is not None and name != "DIRENV_DIFF"}


def _names_in(path: Path) -> set[str]:
    try:
        text = decode_file(path.read_bytes()) if os.path.isfile(path) else ""  # noqa: PTH113 - never raises
    except OSError:
        return set()  # the agent could not read it either
    if not text or path.suffix != ".json":
        return set(_ASSIGNED.findall(text))
    try:
        return set(json.loads(text).get("env") or ())
    except (ValueError, RecursionError, AttributeError, TypeError):  # it may have parsed when the agent began
        return set(re.findall(r'"(\w+)"\s*:', text))


def _direnv(environment: Mapping[str, str]) -> dict[str, str | None]:
    """The variables that direnv has set, each with its earlier value."""
    if not (packed := environment.get("DIRENV_DIFF")):
        return {}
    try:
        diff = json.loads(zlib.decompress(base64.urlsafe_b64decode(packed)))
        return {name: diff["p"].get(name) for name in diff["n"]}
    except (ValueError, zlib.error, LookupError, TypeError, AttributeError):  # so no origin can be told
        return dict.fromkeys(name for name in environment if name.startswith("SCRIMP_"))
