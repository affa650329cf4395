"""See through programs that only start another command, such as `timeout`, `uv run` and `bash -lc`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple


class _Wrapper(NamedTuple):
    valued: str = ""  # its options that take a value
    operands: int = 0  # before the command


_RUNNER = _Wrapper(
    "-n -p -w --name --with --with-requirements --from --python --project --directory --extra --group"
    " --package --env-file --filter"
)
_WRAPPERS = {
    **dict.fromkeys(("command", "exec", "nohup", "setsid", "unbuffer", "caffeinate", "rtk"), _Wrapper()),
    **dict.fromkeys(("cross-env", "xvfb-run", "python -m", "py -m"), _Wrapper()),
    **dict.fromkeys(("sudo", "doas"), _Wrapper("-u -g -D --user --group --chdir")),
    **dict.fromkeys(("timeout", "gtimeout"), _Wrapper("-s -k --signal --kill-after", operands=1)),
    **dict.fromkeys(("nice", "ionice"), _Wrapper("-n -c --adjustment")),
    **dict.fromkeys(("flock", "taskset"), _Wrapper("-w --timeout", operands=1)),
    "env": _Wrapper("-u -C --unset --chdir"),
    "time": _Wrapper("-f -o --format --output"),
    "stdbuf": _Wrapper("-i -o -e"),
    "xargs": _Wrapper("-n -I -P -L -d -a"),
    "dotenv": _Wrapper("-e -f"),
    **dict.fromkeys(("npx", "bunx", "pnpx", "uvx", "bun x", "pnpm dlx", "yarn dlx"), _RUNNER),
    **{
        f"{name} run": _RUNNER for name in ("uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "pixi", "conda")
    },
    **{f"{name} exec": _RUNNER for name in ("npm", "pnpm", "yarn", "bundle", "mise")},
    **dict.fromkeys(
        (
            "docker exec",
            "docker run",
            "podman exec",
            "podman run",
            "docker compose exec",
            "docker compose run",
        ),
        _Wrapper("-e -u -w -v -p --env --env-file --user --workdir --volume --name --network", operands=1),
    ),
    "kubectl exec": _Wrapper("-n -c --namespace --container", operands=1),
}
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell"})
_SCRIPT_OPTION = re.compile(r"-[a-z]{0,4}c[a-z]{0,4}|-[Cc]ommand")
_ASSIGNMENT = re.compile(r"\w+=")
_SUFFIX = re.compile(r"(?<=^python)[\d.]+|\.exe$")


def layers(words: list[str]) -> Iterator[list[str]]:
    """The command as written, then the command that it starts, and so on."""
    while words:
        yield words
        words = _started_by(words)


def innermost(words: list[str]) -> list[str]:
    while inner := _started_by(words):
        words = inner
    return words


def script_of(words: list[str]) -> str:
    """The script that a shell is given with `-c`, if that is what these words do."""
    if _program(words[0]) in _SHELLS:
        for at, word in enumerate(words[:-1]):
            if _SCRIPT_OPTION.fullmatch(word):
                return words[at + 1]
    return ""


def _program(word: str) -> str:
    return _SUFFIX.sub("", word.replace("\\", "/").rpartition("/")[2])


def _started_by(words: list[str]) -> list[str]:
    for length in (1, 2, 3):
        if wrapper := _WRAPPERS.get(" ".join([_program(words[0]), *words[1:length]])):
            return _after_options(words[length:], wrapper)
    return []


def _after_options(words: list[str], wrapper: _Wrapper) -> list[str]:
    at, operands, valued = 0, wrapper.operands, wrapper.valued.split()
    while at < len(words):
        if not (words[at].startswith("-") or _ASSIGNMENT.match(words[at])):
            if not operands:
                break
            operands -= 1
        at += 2 if words[at] in valued else 1
    return words[at:]
