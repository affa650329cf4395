"""Paired runs: the same tasks through a real agent, direct and under scrimp. It spends real money.

    python bench/paired_runs.py tasks.toml --repeats 3 -- claude -p {prompt} --allowedTools Bash,Read,Edit

Each `[[task]]` has a `name`, a `folder` beside the file, a `prompt`, and a shell command, `check`, that
succeeds if the task was done. An attempt gets a copy of the folder and a new HOME, so the agent takes its
key from the environment. Both arms are measured alike, from the agent's own transcripts.
"""

import argparse
import json
import math
import os
import random
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from scipy import stats

from scrimp.transcripts.files import READERS

SCRIMP = [sys.executable, "-m", "scrimp"]
ARMS = ("direct", "scrimp")
MEASURES = ("passed", "steps", "cost_usd")


class Task(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    folder: str
    prompt: str
    check: str


class Attempt(msgspec.Struct):
    task: str
    arm: str
    passed: bool
    steps: int
    cost_usd: float


def succeeds(command: Sequence[str], folder: Path, environment: dict[str, str], seconds: float) -> bool:
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **quiet) as process:
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def attempt(task: Task, arm: str, options: argparse.Namespace, scratch: Path) -> Attempt:
    home, project, state = scratch / "home", scratch / "project", str(scratch / "scrimp")
    shutil.copytree(options.tasks.parent / task.folder, project, symlinks=True)
    shutil.copytree(options.agent_home, home) if options.agent_home else home.mkdir()
    moved = {variable for reader in READERS for variable, _, _ in reader.places}
    environment = {name: value for name, value in os.environ.items() if name not in moved}
    environment |= {"HOME": str(home), "SCRIMP_PORT": "0"}
    agent, *arguments = (word.replace("{prompt}", task.prompt) for word in options.command)
    if arm == "scrimp":
        run = [*SCRIMP, "run", agent, "--home", state, *shlex.split(options.scrimp_options), "--"]
        succeeds([*run, *arguments], project, environment, options.timeout)
        succeeds([*SCRIMP, "stop", "--home", state], project, environment, options.timeout)
    else:
        succeeds([agent, *arguments], project, environment, options.timeout)
    audit = [*SCRIMP, "audit", "--json", "--replay", "0", "--home", str(scratch / "audit")]
    report = json.loads(subprocess.check_output(audit, env=environment))
    if not report["totals"]["requests"] or report["coverage"]["unpriced_requests"]:
        sys.exit(f"{task.name}, {arm}: the agent logged no call, or one with no known price")
    passed = succeeds(["sh", "-c", task.check], project, dict(os.environ), options.timeout)
    return Attempt(task.name, arm, passed, report["totals"]["requests"], report["totals"]["cost_usd"])


def summarise(attempts: Sequence[Attempt]) -> dict[str, dict[str, float]]:
    """A task is the unit: its repeats are averaged, since they are not independent."""
    tasks = list(dict.fromkeys(one.task for one in attempts))
    summary = {}
    for measure in MEASURES:
        direct, under = (
            [
                statistics.fmean(getattr(a, measure) for a in attempts if (a.task, a.arm) == (task, arm))
                for task in tasks
            ]
            for arm in ARMS
        )
        differences = [ours - theirs for ours, theirs in zip(under, direct, strict=True)]
        # With one win and one loss added, a few ties do not pass for proof that nothing changed.
        low, high = interval([*differences, 1, -1] if measure == "passed" else differences)
        means = dict(
            zip((*ARMS, "difference"), map(statistics.fmean, (direct, under, differences)), strict=True)
        )
        summary[measure] = means | {"low": low, "high": high}
    return summary


def interval(values: Sequence[float]) -> tuple[float, float]:
    """Of the mean, at 95%."""
    reach = float(stats.t.ppf(0.975, len(values) - 1)) * statistics.stdev(values) / math.sqrt(len(values))
    return statistics.fmean(values) - reach, statistics.fmean(values) + reach


def read_tasks(path: Path) -> list[Task]:
    try:
        tasks = msgspec.convert(
            tomllib.loads(path.read_text(encoding="utf-8-sig")).get("task", []), list[Task]
        )
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {path}: {error}")
    if len({task.name for task in tasks}) < max(2, len(tasks)):
        sys.exit("an interval needs two tasks or more, each with a name of its own")
    if missing := [task.folder for task in tasks if not (path.parent / task.folder).is_dir()]:
        sys.exit(f"no folder {missing[0]} beside {path}")
    return tasks


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", type=Path)
    parser.add_argument("command", nargs="+", help="the agent and its arguments, with {prompt} among them")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=1800, help="seconds for an attempt")
    parser.add_argument("--agent-home", type=Path, help="the agent's settings, copied into each new HOME")
    parser.add_argument(
        "--scrimp-options", default="", help="for `scrimp run`, as in --scrimp-options='--apply codec'"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_intermixed_args()
    draw, attempts = random.Random(0), []
    for task in read_tasks(options.tasks) * max(1, options.repeats):
        for arm in draw.sample(ARMS, 2):  # the second may find the first one's prompt in the cache
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                attempts.append(attempt(task, arm, options, Path(scratch)))
            print(msgspec.json.encode(attempts[-1]).decode(), file=sys.stderr)
    summary = summarise(attempts)
    if options.json:
        print(json.dumps(summary | {"attempts": msgspec.to_builtins(attempts)}, indent=2))
        return
    print(f"{'per task':10} {'direct':>9} {'scrimp':>9} {'difference':>11}  95% interval")
    for measure, row in summary.items():
        figures = "{direct:9.3f} {scrimp:9.3f} {difference:+11.3f}  {low:+.3f} to {high:+.3f}".format(**row)
        print(f"{measure:10} {figures}")


if __name__ == "__main__":
    main()
