"""Gate 1: keep the judge running for clients that cannot start it."""

from __future__ import annotations

from enum import StrEnum

from scrimp.hooks.gates.ruling import Ruling, act, leave

GATE = "health"


class State(StrEnum):
    READY = "ready"
    LOADING = "loading"
    NO_MODEL = "no_model"  # the server tries again by itself, so a restart would not help
    DOWN = "down"


def decide(state: State) -> Ruling:
    return act(GATE, "start", state) if state is State.DOWN else leave(GATE, state)
