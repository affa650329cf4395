"""Accuracy, coverage and calibration of the judge by task, through its real server.

Usage: python bench/judge_accuracy.py DATA [--multilingual] [--nli] [--json]
DATA holds labelled/general.jsonl.
"""

from __future__ import annotations

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from judge_server import Json, general_rows, judge_server, wire_label

from scrimp.core.questions import GATE, NO, YES

BINS = 10


@dataclass(frozen=True)
class Result:
    label: str
    right: bool
    confidence: float
    abstained: bool

    @classmethod
    def of(cls, row: Json, answer: Json) -> Result:
        shares = answer.get("probabilities") or {NO: 1 - answer["noul"], YES: answer["noul"]}
        label = wire_label(row)
        return cls(label, max(shares, key=shares.get) == label, max(shares.values()), answer["abstained"])


def calibration_error(results: Sequence[Result]) -> float:
    gaps: dict[int, float] = defaultdict(float)
    for result in results:
        gaps[min(int(result.confidence * BINS), BINS - 1)] += result.confidence - result.right
    return sum(map(abs, gaps.values())) / len(results)


def summary(results: Sequence[Result]) -> dict[str, float | None]:
    """`majority` is the floor. A flat answer counts as its first option, as a client would read it."""
    cleared = [result for result in results if result.confidence >= GATE]
    return {
        "rows": len(results),
        "majority": max(Counter(result.label for result in results).values()) / len(results),
        "accuracy": fmean(result.right for result in results),
        "abstained": fmean(result.abstained for result in results),
        "coverage": len(cleared) / len(results),
        "right_if_cleared": fmean(result.right for result in cleared) if cleared else None,
        "ece": calibration_error(results),
    }


def cell(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for flag in ("--multilingual", "--nli", "--json"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    tasks: dict[str, list[Result]] = defaultdict(list)
    with judge_server(*(f"--{name}" for name in ("multilingual", "nli") if vars(arguments)[name])) as server:
        for row in general_rows(arguments.data):
            tasks[row["task"]].append(Result.of(row, *server.ask(row["state"], row["question"])))
    table = {task: summary(results) for task, results in tasks.items()}
    table["all"] = summary([result for results in tasks.values() for result in results]) | {"majority": None}
    if arguments.json:
        print(json.dumps(table, indent=2))
        return
    print(f"{'':18}{'  '.join(table['all'])}")
    for task, figures in table.items():
        print(f"{task:18}{'  '.join(cell(value).rjust(len(name)) for name, value in figures.items())}")


if __name__ == "__main__":
    main()
