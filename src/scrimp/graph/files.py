"""List a repository's files as git would, and tell from its path what each is for. Links are not followed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from scrimp.syntax.source import language_of

_NEVER = {".git", ".hg", ".svn", "node_modules", "__pycache__"}
_NOT_SOURCE_MARKS = {"pyvenv.cfg", "CACHEDIR.TAG"}  # a virtual environment, a tool's cache
UNREADABLE = "unreadable"

# Languages with no grammar here. Their words are indexed all the same.
_OTHER_SOURCE = re.compile(
    r"(\.(rb|php|kts?|scala|swift|cs|fs|mm?|dart|lua|p[lm]|r|jl|exs?|erl|hs|mli?|clj[sc]?|zig|nim|groovy|gradle"
    r"|sh|bash|zsh|ps1|pyx|pxd|cu|f90|sol|vue|svelte|astro|proto|graphql|tf|nix|cmake|mk|html?|jinja2?|j2|erb"
    r"|s?css|less)|(^|/)(makefile|dockerfile|justfile|rakefile|gemfile|cmakelists\.txt))$",
    re.IGNORECASE,
)
_PROSE = re.compile(r"(\.(md|mdx|markdown|rst|txt|adoc|tex)|(^|/)(readme|changes|changelog))$", re.IGNORECASE)
_BORROWED = re.compile(
    r"(^|/)(_?vendor(ed)?|third_?party|extern(als?)?|site-packages|[^/]+\.(egg|dist)-info)/|^(dist|build)/"
    r"|(\.pb\.\w+|_pb2\.pyi?|[._]generated\.\w+|-lock\.\w+)$"
)
_TEST = re.compile(
    r"(^|/)(tests|__tests__|__mocks__|testdata|fixtures|e2e)/|^(test|testing|spec)/"
    r"|/test/.*(?<!\.py)$"  # a Python package called test is often a library, and its tests say so by name
    r"|(^|/)(test_[^/]*|conftest\.py)$|([._](test|spec)|[a-z]Tests?)\.\w+$"
)
_DOCS = re.compile(r"(^|/)(docs?|examples?)/|^(samples?|tutorials?|galleries|benchmarks?)/")
_JAVA_PACKAGE = re.compile(r"(?<=src/main/).*/")  # com/example is a namespace, not a folder of examples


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


class FileRole(StrEnum):
    """What a file is for."""

    SOURCE = "source"
    TEST = "test"
    DOCS = "docs"
    DATA = "data"
    BORROWED = "borrowed"  # vendored or generated: changed elsewhere


def is_source(path: str) -> bool:
    return language_of(path) not in (None, "markdown", "rst") or bool(_OTHER_SOURCE.search(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def role_of(path: str) -> FileRole:
    path = _JAVA_PACKAGE.sub("", path)
    for pattern, role in ((_BORROWED, FileRole.BORROWED), (_TEST, FileRole.TEST), (_DOCS, FileRole.DOCS)):
        if pattern.search(path):
            return role
    return FileRole.SOURCE if is_source(path) else FileRole.DOCS if is_prose(path) else FileRole.DATA
