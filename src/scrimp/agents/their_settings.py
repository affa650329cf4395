"""Read an agent's own settings files, which are never written."""

from __future__ import annotations

import io
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import json5
import yaml
from dotenv import dotenv_values

from scrimp.agents.agent import BaseUrl
from scrimp.core.errors import ScrimpError

Table = dict[str, Any]

_LINE_NUMBER = re.compile(r"^<string>:(\d+) |\(at line (\d+), column \d+\)$")  # json5's, and tomllib's


class Layer(NamedTuple):
    source: str
    values: Mapping[str, Any]
    is_trusted: bool = True


def read_layer(path: Path, is_trusted: bool = True, kind: str = "") -> Layer:
    """A missing file is empty. A broken one stops the launch, as it may name the user's own gateway."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except OSError as error:
        raise _unreadable(str(path), str(error.strerror)) from error
    except ValueError:
        raise _unreadable(str(path), "it is not UTF-8") from None
    return parse_layer(text, str(path), kind or path.name.rpartition(".")[2])._replace(is_trusted=is_trusted)


def parse_layer(text: str, source: str, kind: str = "json") -> Layer:
    try:
        values = _PARSERS.get(kind, _parse_json)(text) if text.strip() else {}
    except Exception as error:  # noqa: BLE001 - PyYAML raises many kinds, and any may quote a key
        raise _unreadable(source, _place_of(error)) from None
    return Layer(source, values if isinstance(values, dict) else {})


def dig(values: object, *keys: str) -> Any:
    for key in keys:
        values = values.get(key) if isinstance(values, Mapping) else None
    return values


def text_at(layers: Iterable[Layer], *keys: str) -> str:
    """The first layer that has a value wins, here and in `base_url`."""
    return next((str(value) for layer in layers if (value := dig(layer.values, *keys))), "")


def base_url(layers: Iterable[Layer], *keys: str) -> BaseUrl | None:
    for layer in layers:
        if value := dig(layer.values, *keys):
            return BaseUrl(str(value), f"{'.'.join(keys)} in {layer.source}", layer.is_trusted)
    return None


def found(**by_provider: BaseUrl | None) -> dict[str, BaseUrl]:
    return {provider: base for provider, base in by_provider.items() if base}


def environment_layer(environment: Mapping[str, str]) -> Layer:
    return Layer("the environment", environment)


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Table:
    table = dict(under)
    for key, value in over.items():
        nests = isinstance(value, Mapping) and isinstance(table.get(key), Mapping)
        table[key] = merged(table[key], value) if nests else value
    return table


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return json5.loads(text)  # allows comments, but takes seconds over a large file


def _place_of(error: Exception) -> str:
    """Where a parser failed, without the text that it quotes."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"a mistake on line {error.problem_mark.line + 1}"
    line = _LINE_NUMBER.search(str(error))
    return f"a mistake on line {line[1] or line[2]}" if line else "it does not parse"


def _unreadable(source: str, cause: str) -> ScrimpError:
    return ScrimpError(f"cannot read {source} ({cause}); mend it and try again")


_PARSERS: dict[str, Any] = {
    "toml": tomllib.loads,
    "yaml": yaml.safe_load,
    "yml": yaml.safe_load,
    "env": lambda text: dotenv_values(stream=io.StringIO(text)),
}
