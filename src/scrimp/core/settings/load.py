"""Read the sources of settings and lay them over one another."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from scrimp.core.encoding import decode_file
from scrimp.core.errors import ScrimpError
from scrimp.core.settings.removed import without_removed
from scrimp.core.settings.schema import Settings
from scrimp.core.settings.section import Section
from scrimp.core.settings.values import what_it_takes

USER_FILE = "config.toml"
PROJECT_FILE = ".scrimp.toml"

Table = dict[str, Any]


def load_settings(
    home: Path, flags: Mapping[str, Any] | None = None, project: Path | None = None
) -> Settings:
    """`flags` maps dotted keys to values, None meaning not given. `project` is a folder inside one."""
    table = read_file(home / USER_FILE)
    if project and (path := find_project_file(project)):
        _extend(table, read_file(path), path)
    for key, variable in _variables():
        if text := os.environ.get(variable):
            _put(table, key, parse_value(key, text), variable)
    for key, value in (flags or {}).items():
        if value is not None:
            _put(table, key, value, "the command line")
    return validate(table, "settings")


def find_project_file(folder: Path) -> Path | None:
    candidates = (parent / PROJECT_FILE for parent in (folder, *folder.parents))
    return next((path for path in candidates if path.is_file()), None)


def read_file(path: Path) -> Table:
    try:
        table = without_removed(tomllib.loads(decode_file(path.read_bytes())))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise ScrimpError(f"cannot read {path}: {error}; mend the file or move it away") from error
    validate(table, str(path))
    return table


def validate(table: Table, source: str) -> Settings:
    try:
        return msgspec.convert(without_removed(table), Settings, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown field", "unknown setting")
        if (key := str(error).rpartition("`$.")[2].rstrip("`")) in setting_keys():
            problem = f"`{key}` takes {what_it_takes(key)}"
        raise ScrimpError(f"{source}: {problem}; `scrimp config` lists the settings") from error


def setting_keys(section: Section | None = None, prefix: str = "") -> Iterator[str]:
    for name, value in msgspec.structs.asdict(section or Settings()).items():
        if isinstance(value, Section):
            yield from setting_keys(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def variable_for(key: str) -> str:
    return "SCRIMP_" + key.replace(".", "_").upper()


@cache
def _variables() -> list[tuple[str, str]]:
    return [(key, variable_for(key)) for key in setting_keys()]


def value_of(settings: Settings, key: str) -> Any:
    value: Any = settings
    for name in key.split("."):
        value = getattr(value, name)
    return value


def parse_value(key: str, text: str) -> Any:
    """A value as typed on one line: lists are separated by commas."""
    if key == "apply" or isinstance(value_of(Settings(), key), tuple):
        return [item.strip() for item in text.split(",") if item.strip()]
    return text


def _put(table: Table, key: str, value: Any, source: str) -> None:
    *sections, name = key.split(".")
    inner = table
    for section in sections:
        inner = inner.setdefault(section, {})
    inner[name] = value
    validate(table, source)


def _extend(table: Table, project: Table, path: Path) -> None:
    defaults = Settings()
    for section_name, values in project.items():
        section = getattr(defaults, section_name)
        if not isinstance(section, Section):
            raise _not_for_projects(path, section_name)
        for name, items in values.items():
            if name not in section.project_may_extend:
                raise _not_for_projects(path, f"{section_name}.{name}")
            inner = table.setdefault(section_name, {})
            inner[name] = [*inner.get(name, ()), *items]


def _not_for_projects(path: Path, key: str) -> ScrimpError:
    return ScrimpError(
        f"{path}: a project file may only make scrimp do less or guard more; "
        f"move `{key}` to your own {USER_FILE}"
    )
