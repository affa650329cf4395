"""What a trained head adds to zero-shot, and what training costs. It runs the real commands.

Usage: python bench/learning_heads.py DATA
DATA holds labelled/general.jsonl. It downloads the judge's model, if that is not here yet.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from scrimp.core.questions import GATE
from scrimp.core.settings import JudgeSettings
from scrimp.judge.chain import build_chain
from scrimp.learning.rows import read_rows
from scrimp.learning.scoring import Evaluation

MANY = 10_000


def write(path: Path, rows: list[dict]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def retrain(home: Path, rows: list[dict]):
    """Whether it was promoted, and what the process used."""
    arguments = ["retrain", "--run", "--json", "--home", home, "--from", write(home / "rows.jsonl", rows)]
    command = [sys.executable, "-m", "scrimp", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return json.load(process.stdout)["promoted"], os.wait4(process.pid, 0)[2]


def halves(rows: list[dict], seed: int) -> tuple[float, float]:
    draw = random.Random(seed)
    rows = draw.sample(rows, len(rows))
    train, test = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    labels = draw.sample([row["label"] for row in train], len(train))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        chain, asked = build_chain(home, JudgeSettings()), read_rows(write(home / "test.jsonl", test))
        chain.backends["local"].models[0].wait(None)

        def scores():
            answers = [chain.ask(row.example.state, {"q": row.question})["q"] for row in asked]
            shares = [list(answer.probabilities.values()) for answer in answers]
            return Evaluation([row.example for row in asked], asked[0].question.labels, shares).scores(GATE)

        before = scores()
        noise, _ = retrain(home, [row | {"label": label} for row, label in zip(train, labels, strict=True)])
        promoted, _ = retrain(home, train)
        after = scores()
    print(
        f"{seed:4}{before.accuracy:11.3f}{after.accuracy:7.3f}{after.ece:7.3f}{promoted!s:>10}{noise!s:>10}"
    )
    return after.accuracy - before.accuracy, after.ece


def cost(rows: list[dict]) -> None:
    """Each row joins two real ones of one label, so that no two are equal."""
    draw, many = random.Random(0), {}
    while len(many) < MANY:
        first, second = draw.sample(rows, 2)
        if first["label"] == second["label"]:
            state = f"{first['state']}, and {second['state']}"
            many[state] = first | {"state": state}
    with tempfile.TemporaryDirectory() as home:
        started = time.monotonic()
        _, used = retrain(Path(home), list(many.values()))
    took, cpu = time.monotonic() - started, used.ru_utime + used.ru_stime
    print(
        f"{MANY:,} rows: {took:.0f} s, {cpu:.0f} s of CPU, {used.ru_maxrss / 1024:.0f} MB at the peak",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    rows = list(map(json.loads, (options.data / "labelled/general.jsonl").read_text().splitlines()))
    cost([row for row in rows if row["task"] == "clinc_domain"])
    print("seed  zero-shot   head    ECE  promoted  shuffled")
    commits = [row for row in rows if row["task"] == "commit_kind"]
    gains, errors = zip(*(halves(commits, seed) for seed in range(options.splits)), strict=True)
    print(
        f"gain {fmean(gains):.3f} (least {min(gains):.3f}), ECE {fmean(errors):.3f} (most {max(errors):.3f})"
    )


if __name__ == "__main__":
    main()
