"""The hooks through which built-in and third-party parts are registered."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pluggy

hookimpl = pluggy.HookimplMarker("scrimp")
_hookspec = pluggy.HookspecMarker("scrimp")

Add = Callable[[Any], None]


class Hooks:
    """Each hook calls `add` once for every part that it offers."""

    @_hookspec
    def register_dialects(self, add: Add) -> None:
        """Wire formats: `scrimp.wire.dialect.Dialect`."""

    @_hookspec
    def register_codecs(self, add: Add) -> None:
        """Ways to fold a tool result: `scrimp.codecs.fold.Codec`."""

    @_hookspec
    def register_agents(self, add: Add) -> None:
        """Agents that `scrimp run` can launch."""

    @_hookspec
    def register_judge_backends(self, add: Add) -> None:
        """Answerers of typed questions."""
