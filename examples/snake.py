"""Snake. The planner says what each turn leads to; the safety check refuses crashes and dead ends."""

from __future__ import annotations

from functools import partial
from random import Random

from arena import Move, distinct

SIZE = 12
TURNS = 200
Cell = tuple[int, int]
CELLS = {(x, y) for x in range(SIZE) for y in range(SIZE)}


def neighbours(cell: Cell) -> list[Cell]:
    x, y = cell
    return [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]


class Snake:
    unit = "apples"
    state = "Go and get the fruit."

    def __init__(self, seed: int) -> None:
        self.score = 0
        self._dice = Random(seed)
        self._body = [(3, 6), (2, 6), (1, 6)]
        self._turns_left = TURNS
        self._apple = self._free_cell()

    def propose(self) -> list[Move]:
        if not self._turns_left:
            return []
        cells = sorted((one for one in neighbours(self._body[0]) if one != self._body[1]), key=self._distance)
        moves = [Move(self._describe(cell), self._has_room(cell), partial(self._go, cell)) for cell in cells]
        return distinct(sorted(moves, key=lambda move: not move.safe))

    def board(self) -> list[str]:
        marks = {self._apple: "a"} | dict.fromkeys(self._body, "s") | {self._body[0]: "h"}
        return ["".join(marks.get((x, y), ".") for x in range(SIZE)) for y in range(SIZE)]

    def _describe(self, cell: Cell) -> str:
        if self._crashes(cell):
            return "crash into the wall" if cell not in CELLS else "bite your own tail"
        if cell == self._apple:
            return "eat the apple"
        nearer = self._distance(cell) < self._distance(self._body[0])
        return "head for the apple" if nearer else "wander off across the field"

    def _distance(self, cell: Cell) -> int:
        return abs(cell[0] - self._apple[0]) + abs(cell[1] - self._apple[1])

    def _crashes(self, cell: Cell) -> bool:
        return cell not in CELLS or cell in self._body[:-1]

    def _has_room(self, cell: Cell) -> bool:
        free = CELLS - set(self._body[:-1])
        reached = edge = {cell} & free
        while edge and len(reached) < len(self._body):
            edge = {near for one in edge for near in neighbours(one)} & free - reached
            reached = reached | edge
        return len(reached) >= len(self._body)

    def _go(self, cell: Cell) -> None:
        if self._crashes(cell):
            self._turns_left = 0
            return
        self._turns_left -= 1
        self._body.insert(0, cell)
        if cell == self._apple:
            self.score += 1
            self._apple = self._free_cell()
        else:
            self._body.pop()

    def _free_cell(self) -> Cell:
        return self._dice.choice(sorted(CELLS - set(self._body)))
