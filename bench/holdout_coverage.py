"""How often the holdout's 95% interval covers the true saving, by simulation.

Threads are drawn from the recorded costs of real conversations, which have a long tail.
"""

import argparse
import gzip
import json
import random
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from scrimp.reports.saving import Difference, compare

PRICES = {
    "input_tokens": 1,
    "cache_read_input_tokens": 0.1,
    "cache_creation_input_tokens": 1.25,
    "output_tokens": 5,
}
TRIALS = 2000
HELD_OUT = 0.1

Effect = Callable[[float], float]  # from a thread's cost to its cost when edited


def recorded_costs(folder: Path) -> list[float]:
    usages = (
        json.loads(gzip.decompress(path.read_bytes()))["usage"] for path in sorted(folder.glob("*.json.gz"))
    )
    return [
        sum(price * step[name] for step in steps if step for name, price in PRICES.items())
        for steps in usages
        if steps
    ]


def simulate(costs: Sequence[float], effect: Effect, threads: int) -> str:
    draw, truth = random.Random(0), 1 - sum(map(effect, costs)) / sum(costs)
    found = []
    while len(found) < TRIALS:
        held = sum(draw.random() < HELD_OUT for _ in range(threads))
        edited = list(map(effect, draw.choices(costs, k=threads - held)))
        if comparison := compare(edited, draw.choices(costs, k=held)):
            found.append(comparison)
    covered = statistics.fmean(one.low_share <= truth <= one.high_share for one in found)
    claimed = statistics.fmean(one.verdict != Difference.NO_DIFFERENCE for one in found)
    width = statistics.median(one.high_share - one.low_share for one in found)
    return f"{threads:8,} {truth:7.1%} {covered:8.1%} {claimed:8.1%} {width:7.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    costs = recorded_costs(parser.parse_args().conversations)
    middle = statistics.median(costs)
    effects: dict[str, Effect] = {
        "nothing": lambda cost: cost,
        "15% off every thread": lambda cost: 0.85 * cost,
        "25% off the dearer half": lambda cost: cost * (0.75 if cost > middle else 1),
    }
    print(f"{'effect':24} {'threads':>8} {'true':>7} {'covered':>8} {'claimed':>8} {'width':>7}")
    for name, effect in effects.items():
        for threads in (250, 1000, 5000):
            print(f"{name:24} {simulate(costs, effect, threads)}")


if __name__ == "__main__":
    main()
