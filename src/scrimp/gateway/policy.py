"""What a member may choose for a launch."""

from __future__ import annotations

import msgspec

from scrimp.core.features import SAFE, Feature
from scrimp.core.runs import Run
from scrimp.core.settings import CodecSettings, Settings
from scrimp.core.text import sanitize

_MAX_PROJECT_LENGTH = 300  # it is part of a key, and PostgreSQL bounds those


class Policy:
    def __init__(self, settings: Settings, own: Run) -> None:
        # `context` needs the repository, and the way to this home means nothing on a member's machine.
        self._own = msgspec.structs.replace(own, apply=own.apply - {Feature.CONTEXT}, expand_options="")
        self._allowed = SAFE if settings.apply is None else self._own.apply

    def by_hand(self, user: str) -> Run:
        """For a client that was pointed at the gateway without a launch."""
        return msgspec.structs.replace(self._own, user=user)

    def granted(self, user: str, run_id: str, asked: Run) -> Run:
        """Whatever is not named here stays the gateway's: the upstreams above all."""
        own = self._own.codec
        return msgspec.structs.replace(
            self._own,
            id=run_id,
            user=user,
            agent=sanitize(asked.agent, 40),
            project=sanitize(asked.project[-_MAX_PROJECT_LENGTH:], _MAX_PROJECT_LENGTH),
            apply=asked.apply & self._allowed,
            recovery=asked.recovery,
            expand_tool=sanitize(asked.expand_tool, 400),
            chosen_model=sanitize(asked.chosen_model),
            chosen_effort=asked.chosen_effort,
            is_routed_at_launch=asked.is_routed_at_launch,
            keep_tools=asked.keep_tools,
            exclude_models=asked.exclude_models,
            codec=CodecSettings(
                exclude_tools=_joined(own.exclude_tools, asked.codec.exclude_tools),
                exclude_commands=_joined(own.exclude_commands, asked.codec.exclude_commands),
            ),
        )


def _joined(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
