"""`find` and `fd` as the paths that they select, and the commands that they run on them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from scrimp.guard.shell.call import MAX_WORDS, UNKNOWN, Call, Launch, TooComplexError

_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
_FD_RUNS = {"-x", "-X", "--exec", "--exec-batch"}
_BY_NAME = {"-name", "-iname", "-path", "-ipath", "-wholename"}
_NARROWS = {"-mtime", "-mmin", "-atime", "-ctime", "-newer", "-size", "-regex", "-iregex", "-user", "-perm"}


def found_paths(call: Call) -> list[str]:
    """As globs: `root/*` is everything, and `root/**/name` a selection."""
    args = list(dropwhile(lambda word: word in ("-H", "-L", "-P", "-E", "-x"), call.args))
    roots = list(takewhile(lambda word: word[:1] not in ("-", "(", "!"), args)) or ["."]
    tests = list(takewhile(lambda word: word not in _RUNS and word != "-delete", args))
    padded = ["", *tests, "", ""]
    names = [
        padded[at + 1].removesuffix("/*").rpartition("/")[2]
        for at, word in enumerate(padded)
        if word in _BY_NAME
        and padded[at - 1] not in ("!", "-not")
        and padded[at + 2 : at + 4] != ["-prune", "-o"]
    ]
    if not names and ("-empty" in tests or "-xtype" in tests or not _NARROWS.isdisjoint(tests)):
        names = [UNKNOWN]
    if len(roots) * len(names) > MAX_WORDS:
        raise TooComplexError
    return [f"{root}/{tail}" for root in roots for tail in [f"**/{name}" for name in names] or ["*"]]


def find_launches(call: Call) -> Iterator[Launch]:
    paths = found_paths(call)
    words = iter(call.args)
    for word in words:
        if word == "-delete":
            yield Launch(("rm", "-r", "--", *paths))
        elif word in _RUNS:
            command = list(takewhile(lambda part: part not in (";", "+"), words))
            for path in paths:
                folder = re.sub(r"(/\*\*)?/[^/]*$", "", path) if word.endswith("dir") else "."
                found = "." + path.removeprefix(folder) if word.endswith("dir") else path
                yield Launch(tuple(part.replace("{}", found) for part in command), folder=folder)


def fd_launches(call: Call) -> Iterator[Launch]:
    own = list(takewhile(lambda word: word not in _FD_RUNS, call.words))
    if command := call.words[len(own) + 1 :]:
        search = Call(tuple(own), call.cwd)
        pattern, *roots = [word for word, is_value in search.positions if not is_value] or ["."]
        takes_all = pattern in (".", "") and not any(is_value for _, is_value in search.positions)
        command += ("{}",) * ("{}" not in command)
        for root in roots or ["."]:
            path = f"{root}/*" if takes_all else f"{root}/**/{UNKNOWN}"
            yield Launch(tuple(part.replace("{}", path) for part in command))
