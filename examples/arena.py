"""The loop that the examples share: a planner proposes, a picker ranks, a safety check overrides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

from scrimp import Choice, Scrimp


@dataclass(frozen=True)
class Move:
    words: str  # all that the judge is told of it
    safe: bool
    play: Callable[[], None]


class Game(Protocol):
    score: int
    state: str

    def propose(self) -> list[Move]:
        """Moves with different words, the planner's favourite first. Empty when the game is over."""

    def board(self) -> list[str]:
        """One character a cell."""


@dataclass(frozen=True)
class Frame:
    board: list[str]
    state: str
    ranking: list[tuple[str, float]]
    played: int  # above 0 when the safety check overrode the pick
    score: int


# Gives each option a weight.
Picker = Callable[[str, Sequence[str]], Sequence[float]]


def by_judge(layer: Scrimp) -> Picker:
    def pick(state: str, options: Sequence[str]) -> list[float]:
        criteria = {f"option {number}": words for number, words in enumerate(options)}
        answer = layer.judge(state, {"move": Choice("Which fits best?", criteria)})["move"]
        return list(answer.probabilities.values())

    return pick


def at_random(_: str, options: Sequence[str]) -> list[float]:
    return [1 / len(options)] * len(options)


def run(game: Game, picker: Picker | None, seed: int) -> list[Frame]:
    """With no picker the planner's own order stands, which shows what there was to gain."""
    dice = Random(f"ties {seed}")
    frames = []
    while moves := game.propose():
        state = game.state
        if picker:
            dice.shuffle(moves)  # so that a tie is a toss, and never the planner's advice for free
            weights = picker(state, [move.words for move in moves])
        else:
            weights = [1.0] + [0.0] * (len(moves) - 1)
        ranked = sorted(zip(moves, weights, strict=True), key=lambda pair: -pair[1])
        played = next((place for place, (move, _) in enumerate(ranked) if move.safe), 0)
        ranked[played][0].play()
        ranking = [(move.words, round(weight, 2)) for move, weight in ranked]
        frames.append(Frame(game.board(), state, ranking, played, game.score))
    return frames


def distinct(moves: Sequence[Move]) -> list[Move]:
    """The first of each wording, since the judge could not tell the others from it."""
    firsts: dict[str, Move] = {}
    for move in moves:
        firsts.setdefault(move.words, move)
    return list(firsts.values())
