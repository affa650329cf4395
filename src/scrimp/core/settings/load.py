"""Read the sources of settings and lay them over one another."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from scrimp.core.encoding import decode_file
from scrimp.core.errors import ScrimpError
from scrimp.core.features import parse_features
from scrimp.core.settings.removed import without_removed
from scrimp.core.settings.schema import Settings
from scrimp.core.settings.section import Section
from scrimp.core.settings.values import parse_value, what_it_takes
from scrimp.core.settings.variables import project_variables

USER_FILE = "config.toml"
PROJECT_FILE = ".scrimp.toml"
_LARGEST_FILE = 1 << 20

Table = dict[str, Any]


class Loaded(NamedTuple):
    settings: Settings  # from all that was valid
    problems: list[str]  # one line for each thing that was left out
    lacks_a_file: bool  # a whole file could not be read


def load_settings(
    home: Path, flags: Mapping[str, Any] | None = None, project: Path | None = None
) -> Settings:
    """`flags` maps dotted keys to values, None meaning not given. `project` is a folder inside one."""
    loaded = load_valid_settings(home, flags, project)
    if loaded.problems:
        raise ScrimpError(loaded.problems[0])
    return loaded.settings


def load_valid_settings(
    home: Path,
    flags: Mapping[str, Any] | None = None,
    project: Path | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Loaded:
    """Like `load_settings`, but what is wrong is left out and reported, for the hooks that must go on."""
    layers = _Layers()
    layers.add_file(home / USER_FILE, is_project=False)
    if project and (path := find_project_file(project)):
        layers.add_file(path, is_project=True)
    layers.add_variables(environment, home, project)
    for key, value in (flags or {}).items():
        if value is not None:
            layers.add(key, value, "the command line")
    return Loaded(_convert(layers.values, "settings"), layers.problems, layers.lacks_a_file)


def find_project_file(folder: Path) -> Path | None:
    candidates = (parent / PROJECT_FILE for parent in (folder, *folder.parents))
    return next(filter(os.path.isfile, candidates), None)


def read_file(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            if len(data := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
                raise ValueError("it is over 1 MB")
        return tomllib.loads(re.sub(r"\r\n?", "\n", decode_file(data)))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise ScrimpError(f"cannot read {path}: {cause}; mend the file or move it away") from error


def validate(table: Table, source: str) -> Settings:
    return _convert({key: _checked(key, value, source) for key, value in _entries(table)}, source)


def setting_keys(section: Section | None = None, prefix: str = "") -> Iterator[str]:
    for name, value in msgspec.structs.asdict(section or Settings()).items():
        if isinstance(value, Section):
            yield from setting_keys(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def variable_for(key: str) -> str:
    return "SCRIMP_" + key.replace(".", "_").upper()


@cache
def setting_variables() -> dict[str, str]:
    """The name of each key's variable."""
    return {key: variable_for(key) for key in setting_keys()}


def value_of(settings: Settings, key: str) -> Any:
    value: Any = settings
    for name in filter(None, key.split(".")):
        value = getattr(value, name)
    return value


def is_another_judge(old_url: object, new_url: str) -> bool:
    """Whether `judge.url` moves to another origin, which must not get the old one's key."""
    return isinstance(old_url, str) and old_url.lower().split("/")[:3] != new_url.lower().split("/")[:3]


class _Layers:
    """The valid values so far, by their dotted keys."""

    def __init__(self) -> None:
        self.values: Table = {}
        self.problems: list[str] = []
        self.lacks_a_file = False

    def add_file(self, path: Path, is_project: bool) -> None:
        try:
            table = read_file(path)
        except ScrimpError as error:
            self.problems.append(str(error))
            self.lacks_a_file = True
            return
        for key, value in _entries(table):
            if key == "guard.rules" and isinstance(value, list):
                for rule in value:  # one bad rule must not take the others with it
                    self.extend(key, [rule], str(path))
            elif is_project:
                self.extend(key, value, str(path))
            else:
                self.add(key, value, str(path))

    def add_variables(self, environment: Mapping[str, str], home: Path, project: Path | None) -> None:
        """A variable that a repository has set has only the rights of a project file."""
        names = {key: name for key, name in setting_variables().items() if environment.get(name)}
        if not (names or environment.get("SCRIMP_HOME")):
            return
        files = project_variables(environment, project)
        if "SCRIMP_HOME" in files and Path(environment["SCRIMP_HOME"]).expanduser().absolute() == home:
            self.problems.append(
                f"{files['SCRIMP_HOME']}: a project may not set SCRIMP_HOME; remove it there"
            )
        for key, name in names.items():
            if name in files:
                self.extend(key, environment[name], f"{name} in {files[name]}")
            else:
                self.add(key, environment[name], name)

    def add(self, key: str, value: Any, source: str) -> None:
        with self._noting_problems():
            value = _checked(key, value, source)
            if key == "judge.url" and is_another_judge(self.values.get(key), value):
                self.values.pop("judge.key_variable", None)
            self.values[key] = value

    def extend(self, key: str, value: Any, source: str) -> None:
        """Add to a list, which is all that a project may do."""
        with self._noting_problems():
            items = _checked(key, value, source)
            section, _, name = key.rpartition(".")
            if name not in value_of(Settings(), section).project_may_extend:
                raise ScrimpError(
                    f"{source}: a project file may only make scrimp do less or guard more; "
                    f"move `{key}` to your own {USER_FILE}"
                )
            self.values[key] = [*self.values.get(key, ()), *items]

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ScrimpError as error:
            self.problems.append(str(error))


def _entries(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten a table to dotted keys."""
    for name, value in without_removed(table, prefix).items():
        key = prefix + (f'"{name}"' if "." in name else name)
        if isinstance(value, dict) and _is_section(key):
            yield from _entries(value, f"{key}.")
        else:
            yield key, value


def _is_section(key: str) -> bool:
    return any(known.startswith(f"{key}.") for known in setting_variables())


def _checked(key: str, written: Any, source: str) -> Any:
    """Parse one setting's value, or raise the error that says what it takes."""
    if key not in setting_variables():
        problem = f"`{key}` must be a table" if _is_section(key) else f"unknown setting `{key[:80]}`"
        raise ScrimpError(f"{source}: {problem}; `scrimp config` lists the settings")
    value = parse_value(key, written)
    settings = _convert({key: value}, source)
    try:
        parse_features(settings.apply or ())
    except ScrimpError as error:
        raise ScrimpError(f"{source}: {error}") from error
    return value


def _convert(values: Table, source: str) -> Settings:
    table: Table = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        inner = table
        for section in sections:
            inner = inner.setdefault(section, {})
        inner[name] = value
    try:
        return msgspec.convert(table, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown field", "unknown setting")
        if (key := str(error).rpartition("`$.")[2].rstrip("`")) in setting_variables():
            problem = f"`{key}` takes {what_it_takes(key)}"
        raise ScrimpError(f"{source}: {problem}; `scrimp config` lists the settings") from error
