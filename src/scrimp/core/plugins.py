"""The hook through which installed packages add codecs."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

hookimpl = pluggy.HookimplMarker("scrimp")
_hookspec = pluggy.HookspecMarker("scrimp")

Add = Callable[[Any], None]


class Hooks:
    """Each hook calls `add` once for every part that it offers."""

    @_hookspec
    def register_codecs(self, add: Add) -> None:
        """Ways to fold a tool result: `scrimp.codecs.fold.Codec`."""


log = logging.getLogger(__name__)


def plugin_codecs() -> list[Any]:
    """Return the codecs of the installed plugins. A broken plugin is named and skipped."""
    parts: list[Any] = []
    for name, plugin in _installed().items():
        try:
            parts += _offered(plugin)
        except Exception as error:  # noqa: BLE001 - fail open
            log.warning("plugin %s failed and is left out: %r", name, error)
    return parts


def _offered(plugin: object) -> list[Any]:
    manager = pluggy.PluginManager("scrimp")
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    parts: list[Any] = []
    manager.hook.register_codecs(add=parts.append)
    return parts


@cache
def _installed() -> dict[str, object]:
    plugins = {}
    for entry in entry_points(group="scrimp"):
        try:
            plugins[entry.name] = entry.load()
        except Exception as error:  # noqa: BLE001 - fail open
            log.warning("plugin %s cannot be loaded and is left out: %r", entry.name, error)
    return plugins
