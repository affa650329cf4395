"""Read an agent's own settings files and variables, as layers of which the first to set a key wins."""

import io
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import json5
import yaml
from dotenv import dotenv_values

from scrimp.agents.base import BaseUrl
from scrimp.core.connection import (
    NO_PROXY_VARIABLES,
    PROXY_VARIABLES,
    SYSTEM_AUTHORITIES,
    no_proxy_entries,
)
from scrimp.core.errors import ScrimpError

Table = dict[str, Any]

_LINE_NUMBER = re.compile(r"^<string>:(\d+) |\bline (\d+),? column \d+")  # json5's; tomllib's and json's
_PARSERS: dict[str, Callable[[str], Any]] = {
    "json": cache(json5.loads),  # allows comments, but is slow, and a launch reads each file several times
    "strict json": json.loads,  # for large files that only a program writes
    "toml": tomllib.loads,
    "yaml": yaml.safe_load,
    "yml": yaml.safe_load,
    "env": lambda text: dotenv_values(stream=io.StringIO(text)),
}


class ConfigLayer(NamedTuple):
    """The values of one settings file, or of the environment."""

    source: str
    values: Mapping[str, Any]
    is_trusted: bool = True


def read_layer(path: Path, is_trusted: bool = True, kind: str = "") -> ConfigLayer:
    """Read a file. A missing one is empty. A broken one stops the launch, as it may name a gateway."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except OSError as error:
        raise _unreadable(str(path), str(error.strerror)) from error
    except ValueError:
        raise _unreadable(str(path), "it is not UTF-8") from None
    return parse_layer(text, str(path), kind or path.name.rpartition(".")[2])._replace(is_trusted=is_trusted)


def parse_layer(text: str, source: str, kind: str = "json") -> ConfigLayer:
    try:
        values = _PARSERS.get(kind, _PARSERS["json"])(text) if text.strip() else {}
    except Exception as error:  # noqa: BLE001 - PyYAML raises many kinds, and any may quote a key
        raise _unreadable(source, _place_of(error)) from None
    return ConfigLayer(source, values if isinstance(values, dict) else {})


def dig(values: object, *keys: str) -> Any:
    for key in keys:
        values = values.get(key) if isinstance(values, Mapping) else None
    return values


def text_at(layers: Iterable[ConfigLayer], *keys: str) -> str:
    """Return the value under `keys` from the first layer that has one."""
    return next((str(value) for layer in layers if (value := dig(layer.values, *keys))), "")


def is_set(layers: Iterable[ConfigLayer], *keys: str) -> bool:
    """Say whether any layer has a value under `keys`, even a false one."""
    return any(dig(layer.values, *keys) is not None for layer in layers)


def base_url(layers: Iterable[ConfigLayer], *keys: str) -> BaseUrl | None:
    for layer in layers:
        if value := dig(layer.values, *keys):
            return BaseUrl(str(value), f"{'.'.join(keys)} in {layer.source}", layer.is_trusted)
    return None


def only_set(**by_provider: BaseUrl | None) -> dict[str, BaseUrl]:
    return {provider: base for provider, base in by_provider.items() if base}


def environment_layer(environment: Mapping[str, str]) -> ConfigLayer:
    return ConfigLayer("the environment", environment)


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Table:
    table = dict(under)
    for key, value in over.items():
        nests = isinstance(value, Mapping) and isinstance(table.get(key), Mapping)
        table[key] = merged(table[key], value) if nests else value
    return table


def network_variables(layers: Sequence[ConfigLayer], *own: str) -> dict[str, str]:
    """Return each network variable from the first layer that sets it, even to nothing.

    `own` names the certificate variables that this agent reads, beside the system's.
    """
    trusted = [layer for layer in layers if layer.is_trusted]
    variables: dict[str, str] = {}
    for name in (*PROXY_VARIABLES, *NO_PROXY_VARIABLES, *SYSTEM_AUTHORITIES, *own):
        layer = next((layer for layer in layers if layer.values.get(name) is not None), None)
        if layer is None:
            continue
        if name in NO_PROXY_VARIABLES and not layer.is_trusted and not any(variables.values()):
            continue  # there is no web proxy to go around
        variables[name] = str(layer.values[name])
        if not layer.is_trusted and variables[name] != text_at(trusted, name):
            raise ScrimpError(
                f"{name} in {layer.source} would change the route that your key takes; "
                "if you trust it, set the same in your shell"
            )
    return variables


def with_one_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """Use the first web proxy for both HTTP and HTTPS, as some agents do."""
    proxy = next(filter(None, map(variables.get, PROXY_VARIABLES)), "")
    return {**variables, "http_proxy": proxy, "https_proxy": proxy}


def loopback_exception(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that let the agent reach scrimp, which then uses the web proxy in its place."""
    entries = no_proxy_entries(variables)
    if entries == ["*"] or not any(map(variables.get, PROXY_VARIABLES)):
        return {}
    return dict.fromkeys(NO_PROXY_VARIABLES, ",".join(dict.fromkeys([*entries, "127.0.0.1"])))


def _place_of(error: Exception) -> str:
    """Say where a parser failed, without the text that it quotes."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"a mistake on line {error.problem_mark.line + 1}"
    line = _LINE_NUMBER.search(str(error))
    return f"a mistake on line {line[1] or line[2]}" if line else "it does not parse"


def _unreadable(source: str, cause: str) -> ScrimpError:
    return ScrimpError(f"cannot read {source} ({cause}); mend it and try again")
