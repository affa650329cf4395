"""`scrimp config`: the settings in force, and edits to the user's file that keep its comments."""

import difflib
import json
import os
import re
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import click
import msgspec
import tomlkit

from scrimp.cli.options import home_option, json_option
from scrimp.cli.output import print_json, print_rows, printable
from scrimp.core.errors import ScrimpError
from scrimp.core.features import parse_features
from scrimp.core.home import prepare_home
from scrimp.core.settings import (
    REMOVED_SETTINGS,
    USER_FILE,
    TomlDocument,
    edit_settings_file,
    find_project_file,
    is_another_judge,
    load_settings,
    parse_value,
    read_settings_file,
    setting_keys,
    validate,
    value_of,
    variable_for,
    what_it_takes,
)
from scrimp.daemon.proxy import running_port
from scrimp.features.route.resolver import catalogue_of

_ARGUMENTS = {"list": "", "get": "KEY", "set": "KEY VALUE", "unset": "KEY"}
_PASSWORD = re.compile(r"(:/+[^:/@\s]*:)\S+(?=@)|(password=)[^&\s]+")


@click.command("config", context_settings={"ignore_unknown_options": True})
@click.argument("action", type=click.Choice(list(_ARGUMENTS)), default="list")
@click.argument("words", metavar="[KEY [VALUE]]", nargs=-1)
@json_option
@home_option
def config_command(action: str, words: tuple[str, ...], as_json: bool, home: Path) -> None:
    """List the settings in force, get one, or set or unset one in your config.toml.

    Write a list with commas: scrimp config set codec.exclude_commands "terraform,git log"
    """
    if len(words) != len(_ARGUMENTS[action].split()):
        raise ScrimpError(f"write `{f'scrimp config {action} {_ARGUMENTS[action]}'.strip()}`")
    if action in ("set", "unset"):
        _change(home, *words)
    elif action == "get":
        value = _in_force(home)[_known(words[0])]
        click.echo(json.dumps(value) if as_json else _as_typed(value))
    elif as_json:
        print_json(_in_force(home))
    else:
        _print_all(home)


def _in_force(home: Path) -> dict[str, Any]:
    settings = load_settings(home, project=Path.cwd())
    return {key: _without_secret(key, value_of(settings, key)) for key in setting_keys()}


def _without_secret(key: str, value: Any) -> Any:
    if value and isinstance(value, str):
        return "***" if key.endswith(".token") else _PASSWORD.sub(r"\1\2***", value)
    return msgspec.to_builtins(value)


def _print_all(home: Path) -> None:
    files = [path for path in (home / USER_FILE, find_project_file(Path.cwd())) if path]
    tables = {path.name: read_settings_file(path) for path in files}
    rows = []
    for key, value in _in_force(home).items():
        sources = [name for name, table in tables.items() if _holder(table, key) is not None]
        sources = [variable] if os.environ.get(variable := variable_for(key)) else sources
        rows.append((key, (_as_typed(value) or "-") + (f"  (from {', '.join(sources)})" if sources else "")))
    print_rows([*rows, *(("file", printable(str(path))) for path in files)], align="<")


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    return printable(value) if isinstance(value, str) else "" if value in (None, {}) else json.dumps(value)


def _change(home: Path, key: str, typed: str | None = None) -> None:
    value = None if typed is None else _checked(home, _known(key), typed)
    path = prepare_home(home) / USER_FILE
    dropped: list[object] = []

    def change(document: TomlDocument) -> None:
        *sections, name = key.split(".")
        if typed is not None:
            for section in sections:
                document = document.setdefault(section, tomlkit.table())
            if not isinstance(document, MutableMapping):
                raise ScrimpError(f"{path}: `{sections[0]}` must be a table; mend the file")
            if key == "judge.url" and is_another_judge(document.get(name), str(value)):
                dropped.append(document.pop("key_variable", None))
            document[name] = value
        elif (holder := _holder(document, key)) is not None:
            del holder[name]  # a misspelt key can be removed too
        else:
            _known(key)

    edit_settings_file(path, change)
    click.echo(f"{'Unset' if typed is None else 'Set'} {printable(key)} in {printable(str(path))}.")
    if any(dropped):
        click.echo("Unset judge.key_variable, which named the key of the previous judge.")
    if os.environ.get(variable := variable_for(key)):
        click.echo(f"{variable} is set in this shell, and overrides the file.")
    if running_port(home):
        click.echo(
            "Hooks and new launches use it; the running proxy keeps its own settings until `scrimp stop`."
        )


def _checked(home: Path, key: str, typed: str) -> Any:
    table: Any = parse_value(key, typed)
    if key == "apply":
        parse_features(table)  # its error lists the features
    for name in reversed(key.split(".")):
        table = {name: table}
    try:
        settings = validate(table, key)
    except ScrimpError as error:
        raise ScrimpError(f"cannot set {key}: it takes {what_it_takes(key)}") from error
    if (value := value_of(settings, key)) is None:
        raise ScrimpError(f"to clear it, write `scrimp config unset {key}`")
    _try_out(home, key, value)
    return msgspec.to_builtins(value)


def _try_out(home: Path, key: str, value: Any) -> None:
    """Try a value that can have the right type and still keep the proxy from starting."""
    if key == "store":
        from scrimp.store.database import Database  # slow to import; it connects only when used

        Database(value).close()
    elif key.startswith("route."):
        catalogue_of(load_settings(home, {key: value}).route)


def _holder(table: Any, key: str) -> TomlDocument | None:
    """The table that holds the key's last part, if any does."""
    section, _, rest = key.partition(".")
    if not isinstance(table, MutableMapping) or section not in table:
        return None
    return _holder(table[section], rest) if rest else table


def _known(key: str) -> str:
    if key in REMOVED_SETTINGS:
        raise ScrimpError(f"{key} was removed, as {REMOVED_SETTINGS[key]}; scrimp ignores it")
    if key not in (keys := list(setting_keys())):
        related = [one for one in keys if one.startswith(f"{key}.") or one.endswith(f".{key}")]
        near = related[:3] or difflib.get_close_matches(key, keys, n=1)
        fix = f"did you mean {' or '.join(near)}?" if near else "`scrimp config` lists them"
        raise ScrimpError(f"there is no setting {key[:80]!r}; {fix}")
    return key
