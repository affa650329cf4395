"""The ways in which a statement can end, each with the state that it leaves."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import count
from typing import Literal, NamedTuple

from scrimp.guard.shell.state import State

_EXACT_ROUNDS = 8


class Ending(NamedTuple):
    kind: Literal["next", "return", "exit", "break", "continue", "again"]
    number: int = 0  # the status, or how many loops are left


OK, FAILED, EXIT = Ending("next"), Ending("next", 1), Ending("exit")
BREAK, CONTINUE = Ending("break", 1), Ending("continue", 1)
AGAIN = Ending("again")  # see `repeat`


class Flow(dict[Ending, State]):
    @classmethod
    def of(cls, state: State, succeeds: bool | None = None) -> Flow:
        """The flow of a statement that goes on to the next. By default it may succeed or fail."""
        endings = (OK, FAILED) if succeeds is None else (OK if succeeds else FAILED,)
        return cls(dict.fromkeys(endings, state))

    def add(self, ending: Ending, state: State | None) -> None:
        if state:
            self[ending] = self[ending].join(state) if ending in self else state

    def merge(self, other: Flow) -> Flow:
        for ending, state in other.items():
            self.add(ending, state)
        return self

    def take(self, *endings: Ending) -> State | None:
        """Remove these endings, and return their joined states."""
        states = [self.pop(ending) for ending in endings if ending in self]
        return reduce(State.join, states) if states else None

    def joined(self) -> State:
        return reduce(State.join, self.values())

    def with_states(self, change: Callable[[State], State]) -> Flow:
        changed = {id(state): state for state in self.values()}
        changed = {key: change(state) for key, state in changed.items()}
        return Flow({ending: changed[id(state)] for ending, state in self.items()})

    def with_endings(self, change: Callable[[Ending], Ending]) -> Flow:
        flow = Flow()
        for ending, state in self.items():
            flow.add(change(ending), state)
        return flow

    def negated(self) -> Flow:
        return self.with_endings(lambda ending: {OK: FAILED, FAILED: OK}.get(ending, ending))

    def after_return(self) -> Flow:
        return self.with_endings(lambda end: Ending("next", end.number) if end.kind == "return" else end)

    def after_loop(self) -> Flow:
        """The loop's own `break` goes on to the next statement, and other jumps have a loop less to leave."""
        done = self.take(OK, FAILED, BREAK)
        flow = self.with_endings(
            lambda end: Ending(end.kind, end.number - 1) if end.kind in ("break", "continue") else end
        )
        return flow.merge(Flow.of(done)) if done else flow


def repeat(turn: Callable[[State], Flow], state: State) -> Flow:
    """Follow `turn`, and again from where it ends with `AGAIN`, until that brings no new values."""
    flow = Flow()
    for rounds in count(1):
        again = flow.merge(turn(state)).take(AGAIN)
        if not again or not (joined := state.join(again)).has_grown(state):
            break
        state = joined if rounds < _EXACT_ROUNDS else joined.widened(state)
    # A loop without end is interrupted at some point.
    return flow or Flow({EXIT: state})
