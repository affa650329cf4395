"""The time of `scrimp report` over a large ledger, beside a floor: the same command over one request."""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

from processes import Cost, measured, print_costs

from scrimp.core.exchanges import Arm, Exchange, Metering, Miss, RequestKind, Source
from scrimp.core.runs import LOCAL_USER
from scrimp.core.usage import Usage
from scrimp.store import open_store

CLIENTS = [
    ("claude", "claude-opus-5-6"),
    ("claude", "claude-sonnet-5-6"),
    ("claude", "claude-haiku-4-5"),
    ("codex", "gpt-6.3-astra"),
]
PROJECTS = 10
STEPS = 50
BATCH = 5000


def traffic(requests: int, days: int) -> Iterator[Exchange]:
    """Every project and model is in use on every day, which is the worst case for the running sums."""
    draw, now = random.Random(0), time.time()
    for number in range(requests):
        if number % STEPS == 0:
            (agent, model), project = draw.choice(CLIENTS), f"project-{draw.randrange(PROJECTS)}"
            arm = Arm.HELD_OUT if draw.random() < 0.1 else Arm.EDITED
        yield Exchange(
            id=f"{number:012x}",
            at=now - days * 86400 * (1 - number / requests),
            agent=agent,
            dialect="anthropic",
            project=project,
            thread=f"{number // STEPS:012x}",
            arm=arm,
            kind=RequestKind.CONTINUATION,
            model=model,
            metering=Metering.COMPLETE,
            usage=Usage(5, draw.randrange(150_000), draw.randrange(4000), 0, draw.randrange(900)),
            cost_usd=draw.random() / 10,
            sources=dict.fromkeys(Source, 7000),
            miss=draw.choice(list(Miss)) if draw.random() < 0.05 else None,
            miss_usd=0.2,
            saved_usd={"codec": 0.004, "tool_gate": 0.001},
            potential_usd={"keepalive": 0.002},
            engine_ms=draw.lognormvariate(1, 1),
        )


def fill(home: Path, requests: int, days: int) -> None:
    store, rows = open_store(home), ((LOCAL_USER, one) for one in traffic(requests, days))
    while batch := list(islice(rows, BATCH)):
        store.ledger.add(batch)
    store.close()


def report(home: Path, *flags: str) -> Cost:
    command = [sys.executable, "-m", "scrimp", "report", "--home", str(home), *flags]
    return min(measured(command, home) for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=90)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts from its parent's
            list(apart.map(fill, (small, large), (1, options.requests), (1, options.days)))
        costs = {
            "one request": report(small, "--json"),
            "all, --json": report(large, "--json"),
            "all, --html": report(large, "--html"),
            "--since 30d": report(large, "--since", "30d"),
        }
    print(
        f"{json.loads(costs['all, --json'].output)['totals']['requests']:,} requests in {options.days} days"
    )
    print_costs(costs)


if __name__ == "__main__":
    main()
