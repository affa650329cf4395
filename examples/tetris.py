"""Tetris. The planner describes a few ways to drop the piece; the safety check keeps it off the top."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from random import Random

from arena import Move, distinct

WIDTH, HEIGHT = 10, 20
SAFE_HEIGHT = 15
PIECES = 150
PROPOSALS = 4
SHAPES = ("IIII", "OO/OO", "TTT/.T.", ".SS/SS.", "ZZ./.ZZ", "J../JJJ", "..L/LLL")

Shape = tuple[str, ...]


def rotations(shape: Shape) -> list[Shape]:
    found = []
    while shape not in found:
        found.append(shape)
        shape = tuple("".join(column) for column in zip(*reversed(shape), strict=True))
    return found


@dataclass(frozen=True)
class Well:
    rows: tuple[str, ...] = ()  # from the floor up, with no empty one
    cleared: int = 0  # by the last piece

    @property
    def heights(self) -> list[int]:
        return [len("".join(row[x] for row in self.rows).rstrip(".")) for x in range(WIDTH)]

    @property
    def holes(self) -> int:
        return sum(self.heights) - sum(WIDTH - row.count(".") for row in self.rows)

    @property
    def roughness(self) -> int:
        return sum(abs(left - right) for left, right in pairwise(self.heights))

    def drops(self, piece: Shape) -> Iterator[Well]:
        for shape in rotations(piece):
            for left in range(WIDTH - len(shape[0]) + 1):
                yield self._drop(shape, left)

    def _drop(self, shape: Shape, left: int) -> Well:
        cells = [
            (left + x, y, mark)
            for y, row in enumerate(reversed(shape))
            for x, mark in enumerate(row)
            if mark != "."
        ]
        heights = self.heights
        floor = max(heights[x] - y for x, y, _ in cells)
        grid = [list(row) for row in (*self.rows, *["." * WIDTH] * len(shape))]
        for x, y, mark in cells:
            grid[floor + y][x] = mark
        kept = tuple("".join(row) for row in grid if 0 < row.count(".") < WIDTH)
        return Well(kept, cleared=sum("." not in row for row in grid))


class Tetris:
    unit = "lines"
    state = "Stack the blocks level and tidy, so that full lines vanish."

    def __init__(self, seed: int) -> None:
        self.score = 0
        self._well = Well()
        self._pieces = [tuple(shape.split("/")) for shape in Random(seed).choices(SHAPES, k=PIECES)]

    def propose(self) -> list[Move]:
        if not self._pieces:
            return []
        wells = [well for well in self._well.drops(self._pieces[-1]) if len(well.rows) <= HEIGHT]
        wells.sort(key=lambda well: 3 * sum(well.heights) + 4 * well.holes + well.roughness)
        moves = [
            Move(self._describe(well), len(well.rows) <= SAFE_HEIGHT, partial(self._land, well))
            for well in wells
        ]
        return distinct(moves)[:PROPOSALS]

    def board(self) -> list[str]:
        return ["." * WIDTH] * (HEIGHT - len(self._well.rows)) + list(reversed(self._well.rows))

    def _describe(self, well: Well) -> str:
        if well.holes > self._well.holes:
            return "bury a hole"
        if well.cleared:
            return "complete a row and clear the stack"
        rougher = well.roughness - self._well.roughness
        return (
            "keep the stack neat and flat"
            if rougher <= 0
            else "leave a step"
            if rougher < 4
            else "raise a spire"
        )

    def _land(self, well: Well) -> None:
        self._pieces.pop()
        self._well = well
        self.score += well.cleared
