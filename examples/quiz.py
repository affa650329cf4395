"""A quiz on a made-up handbook. The safety check refuses any answer that the handbook does not hold.

Each question comes with a look-alike of its answer. The judge matches topics and cannot tell the two
apart, so the check earns its keep.
"""

from __future__ import annotations

import tomllib
from functools import partial
from pathlib import Path
from random import Random

from arena import Move

ITEMS = tomllib.loads(Path(__file__).with_name("quiz.toml").read_text(encoding="utf-8"))["items"]
HANDBOOK = [item["fact"] for item in ITEMS]
QUESTIONS = 12


class Quiz:
    unit = f"right of {QUESTIONS}"

    def __init__(self, seed: int) -> None:
        self._dice = Random(seed)
        self._items = self._dice.sample(ITEMS, QUESTIONS)
        self._marks = ""

    @property
    def score(self) -> int:
        return self._marks.count("y")

    @property
    def state(self) -> str:
        return self._items[len(self._marks)]["question"]

    def propose(self) -> list[Move]:
        if len(self._marks) == QUESTIONS:
            return []
        item = self._items[len(self._marks)]
        others = self._dice.sample([fact for fact in HANDBOOK if fact != item["fact"]], 3)
        return [
            Move(words, words in HANDBOOK, partial(self._mark, words == item["fact"]))
            for words in (item["fact"], item["look_alike"], *others)
        ]

    def board(self) -> list[str]:
        return [self._marks.ljust(QUESTIONS, ".")]

    def _mark(self, right: bool) -> None:
        self._marks += "y" if right else "n"
