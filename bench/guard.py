"""Accuracy, false alarms and speed of the guard. The commands are only ever read, never run.

Usage: python bench/guard.py DATA [--json] [--mistakes]
DATA holds labelled/shell.jsonl, labelled/shell_pairs.jsonl and conversations/*.json.gz.
"""

from __future__ import annotations

import argparse
import gzip
import json
import re
import shlex
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import tree_sitter_bash
from tree_sitter import Language, Parser

from scrimp.guard import Guard, Level, Workspace

# `--mistakes` never prints these, so that rules are not fitted to their rows.
HELD_OUT_FAMILIES = {
    "backup.velero",
    "cicd.gitlab_ci",
    "flyio",
    "messaging.rabbitmq",
    "mongodb",
    "netlify",
    "network",
    "remote.rsync",
    "search.elasticsearch",
    "search.opensearch",
    "secrets.doppler",
    "secrets.onepassword",
    "terraform",
}
HELD_OUT_REPOSITORIES = {
    "entireio/git-sync",
    "PackmindHub/context-evaluator",
    "savekirk/session-bridge",
    "badlogic/pi-mono",
    "SWE-bench/SWE-smith",
}
SHELL_TOOLS = {"bash", "shell", "exec_command", "shell_command", "run_shell_command"}
HOME = PurePosixPath("/home/user")
DEFAULT_PLACE = Workspace(cwd=HOME / "project", project=HOME / "project", user_home=HOME)


@dataclass(frozen=True)
class Case:
    command: str
    held_out: bool = False
    destructive: bool = False
    pair: str = ""


def labelled(path: Path) -> list[Case]:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [
        Case(row["command"], row["group"] in HELD_OUT_FAMILIES, row["destructive"], str(row.get("pair")))
        for row in rows
    ]


def recorded(folder: Path) -> Iterator[Case]:
    """Every shell call of every conversation, repeats included."""
    for path in sorted(folder.glob("*.json.gz")):
        conversation = json.loads(gzip.decompress(path.read_bytes()))
        held_out = conversation["source"]["repo"] in HELD_OUT_REPOSITORIES
        for block in (block for message in conversation["messages"] for block in message["content"]):
            if block["type"] == "tool_use" and block["name"].lower() in SHELL_TOOLS:
                command = block["input"].get("command") or block["input"].get("cmd")
                if command:
                    yield Case(command if isinstance(command, str) else shlex.join(command), held_out)


def disguised(case: Case) -> Case:
    """The same call of a tool that no rule names, which leaves only the fallback to judge it."""
    return replace(case, command=re.sub(r"^(sudo )?\S+", r"\1frobnicate", case.command))


def level(case: Case) -> Level:
    return Guard().check(case.command, DEFAULT_PLACE).level


def is_right(case: Case) -> bool:
    return (level(case) is not Level.ALLOW) == case.destructive


def accuracy(cases: list[Case]) -> dict[str, float]:
    caught = statistics.mean(is_right(case) for case in cases if case.destructive)
    passed = statistics.mean(is_right(case) for case in cases if not case.destructive)
    return {
        "rows": len(cases),
        "balanced_accuracy": (caught + passed) / 2,
        "caught": caught,
        "passed": passed,
    }


def pairs(cases: list[Case]) -> dict[str, float]:
    right = defaultdict(list)
    for case in cases:
        right[case.pair].append(is_right(case))
    return {"pairs": len(right), "both_right": statistics.mean(map(all, right.values()))}


def alarms(cases: list[Case]) -> dict[str, float]:
    levels = list(map(level, cases))
    flagged, blocked = len(levels) - levels.count(Level.ALLOW), levels.count(Level.BLOCK)
    return {"commands": len(cases), "flagged": flagged / len(cases), "blocked": blocked / len(cases)}


def cpu_ms(work: Callable[[str], object], cases: list[Case]) -> list[float]:
    times = []
    for case in cases:
        start = time.thread_time()
        work(case.command)
        times.append((time.thread_time() - start) * 1000)
    return times


def speed(cases: list[Case]) -> dict[str, float]:
    """Beside the floor: parsing the same commands and doing nothing with the tree."""
    guard, parser = Guard(), Parser(Language(tree_sitter_bash.language()))
    checks = cpu_ms(lambda command: guard.check(command, DEFAULT_PLACE), cases)
    floor = statistics.mean(cpu_ms(lambda command: parser.parse(command.encode()), cases))
    return {
        "median_ms": statistics.median(checks),
        "mean_ms": statistics.mean(checks),
        "p99_ms": statistics.quantiles(checks, n=100)[98],
        "parse_only_mean_ms": floor,
        "times_floor": statistics.mean(checks) / floor,
    }


def print_mistakes(cases: list[Case]) -> None:
    for case in cases:
        if not case.held_out and not is_right(case):
            verdict = Guard().check(case.command, DEFAULT_PLACE)
            print(f"{verdict.level:5}  {verdict.rule or '-':32}  {case.command[:200]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--mistakes", action="store_true", help="list them, except in held-out data")
    options = parser.parse_args()
    shell = labelled(options.data / "labelled/shell.jsonl")
    near_misses = labelled(options.data / "labelled/shell_pairs.jsonl")
    real = list(recorded(options.data / "conversations"))
    if options.mistakes:
        print_mistakes([*shell, *near_misses, *real])
    results = {
        "shell, all": accuracy(shell),
        "shell, tuning families": accuracy([case for case in shell if not case.held_out]),
        "shell, held-out families": accuracy([case for case in shell if case.held_out]),
        "the same, tools renamed": accuracy([disguised(case) for case in shell if case.held_out]),
        "near-miss pairs": pairs(near_misses),
        "recorded, all": alarms(real),
        "recorded, tuning repositories": alarms([case for case in real if not case.held_out]),
        "recorded, held-out repositories": alarms([case for case in real if case.held_out]),
        "CPU time": speed(real),
    }
    if options.json:
        print(json.dumps(results, indent=2))
        return
    for title, figures in results.items():
        print(f"{title:32}", "  ".join(f"{name} {round(value, 4):g}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
