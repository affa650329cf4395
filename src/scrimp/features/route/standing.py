"""Whose choice the model in a request is, and where each turn's route is pinned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from scrimp.core.pins import RoutePin
from scrimp.core.text import digest
from scrimp.core.turns import Turn
from scrimp.providers.models import plain_name

_ECHOING_AGENTS = ("claude",)  # on a resume they ask for the model that the last reply named
_TURNS_LOOKED_BACK = 3  # aider puts made-up turns between the real ones


class Standing(NamedTuple):
    own_model: str
    is_chosen: bool


def standing_of(asked: str, agent: str, turn: Turn, previous: RoutePin | None) -> Standing:
    if turn.after_model_command:
        return Standing(asked, is_chosen=True)
    if previous is None:
        return Standing(asked, is_chosen=False)
    if is_unchanged(asked, agent, previous):
        return Standing(previous.own_model, previous.is_chosen)
    return Standing(asked, is_chosen=True)


def is_unchanged(asked: str, agent: str, pin: RoutePin) -> bool:
    """The user has not picked a model since `pin`: our own choice, sent back to us, is not theirs."""
    return is_same(asked, pin.asked) or (agent in _ECHOING_AGENTS and is_same(asked, pin.model))


def is_same(model: str, other: str) -> bool:
    return plain_name(model) == plain_name(other)


# The keys are stored, so how they are worked out can never change.


def turn_key(thread: str, turns: Sequence[Turn], is_applied: bool) -> bytes:
    """Of the last of `turns`. What was only observed does not bind a run that applies `route`."""
    prompt = turns[-1].prompt
    occurrence = sum(turn.prompt == prompt for turn in turns)
    return digest("route" if is_applied else "route-observed", thread, prompt, str(occurrence))


def gave_way_key(key: bytes) -> bytes:
    """A pin is never replaced. One under this key supersedes the one under `key`."""
    return digest("route-gave-way", key)


def step_key(thread: str, step: int) -> bytes:
    """For a request whose history the provider holds, which does not show its turn."""
    return digest("route-step", thread, str(step))


def session_key(session: str, asked: str, is_chosen: bool) -> bytes:
    """A compaction starts a new thread, and what the user chose must outlive it."""
    return digest("route-session", session, plain_name(asked), str(is_chosen))


def earlier_keys(thread: str, turns: Sequence[Turn]) -> list[bytes]:
    """Where the turn before the last may be pinned, likeliest first."""
    ends = range(len(turns) - 1, 0, -1)[:_TURNS_LOOKED_BACK]
    keys = (turn_key(thread, turns[:end], is_applied) for end in ends for is_applied in (True, False))
    return [one for key in keys for one in (gave_way_key(key), key)]
