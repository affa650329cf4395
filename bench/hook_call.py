"""What one hook call costs, beside an empty Python start-up in the same run.

    python bench/hook_call.py [ROUNDS]

Every case runs once in each round, so that a busy machine weighs on all alike. Wall time includes the
daemon's work; the daemon's own CPU time is read in a way that needs Linux.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from scrimp.agents.claude.hook_format import EXPAND_TOOL
from scrimp.daemon.lifecycle import shim_command
from scrimp.daemon.proxy import ensure_proxy, running_proxy, stop_proxy

FLOOR = "python -c pass"


def bash(call: int, output: str) -> dict[str, object]:
    return {
        "tool_name": "Bash",
        "tool_input": {"command": f"pytest {call}"},
        "tool_response": {"stdout": output},
    }


def test_log(call: int, lines: int) -> dict[str, object]:
    return bash(call, "".join(f"tests/test_{call}.py::test_tier_{n} PASSED\n" for n in range(lines)))


def source_read(call: int) -> dict[str, object]:
    path = f"/project/decoder_{call}.py"
    file = {
        "filePath": path,
        "content": f"# {call}\n{Path(json.decoder.__file__).read_text()}",
        "startLine": 1,
    }
    return {
        "tool_name": "Read",
        "tool_input": {"file_path": path},
        "tool_response": {"type": "text", "file": file},
    }


# No two calls are alike, so none is answered from a pin.
EVENTS: dict[str, Callable[[int], dict[str, object]]] = {
    "short result": lambda call: bash(call, f"ok {call}"),
    "4 KB test log": lambda call: test_log(call, 100),
    "29 KB test log": lambda call: test_log(call, 730),
    "12 KB source read": source_read,
}


def run(command: list[str], sent: bytes, daemon: int) -> tuple[float, float, float, bool]:
    """Milliseconds of its CPU, of the wall and of the daemon's CPU, and whether it printed."""
    with tempfile.TemporaryFile() as event:
        event.write(sent)
        event.seek(0)
        started, daemon_before = time.perf_counter(), cpu_of(daemon)
        with subprocess.Popen(command, stdin=event, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
    wall = time.perf_counter() - started
    return (
        1000 * (usage.ru_utime + usage.ru_stime),
        1000 * wall,
        cpu_of(daemon) - daemon_before,
        bool(printed),
    )


def cpu_of(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2) * 1000  # Linux's clock of that process's CPU time


def measure(home: Path, daemon: int, rounds: int) -> dict[str, list[tuple[float, float, float, bool]]]:
    samples = defaultdict(list)
    hook = ["sh", "-c", f"{shlex.join(shim_command('claude', home))} || exit 1"]  # as Claude Code runs it
    transcript = home / "transcript.jsonl"  # which must show that the session has the expand tool
    shape = {"shapeHash": "a", "shape": {"tools": [{"name": EXPAND_TOOL}]}}
    transcript.write_text(
        "".join(json.dumps(shape | {"type": kind}) + "\n" for kind in ("api-request-shape", "api-request"))
    )
    for call in range(rounds):
        samples[FLOOR].append(run([sys.executable, "-c", "pass"], b"", daemon))
        samples["python -S -E -c pass"].append(run([sys.executable, "-S", "-E", "-c", "pass"], b"", daemon))
        for name, event in EVENTS.items():
            ids = {
                "session_id": f"{name} {call // 20}",
                "tool_use_id": str(call),
                "transcript_path": str(transcript),
                "model": "claude-sonnet-4-5",
            }
            sent = json.dumps({"hook_event_name": "PostToolUse", "cwd": str(home), **ids, **event(call)})
            samples[name].append(run(hook, sent.encode(), daemon))
    return samples


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        ensure_proxy(home := Path(folder), 0)
        proxy = running_proxy(home)
        try:
            samples = measure(home, proxy.pid, rounds)
        finally:
            stop_proxy(home)
    medians = {
        name: [statistics.median(c) for c in zip(*rows, strict=True)] for name, rows in samples.items()
    }
    floor_cpu, floor_wall, *_ = medians[FLOOR]
    print(
        f"{'medians, ms':22} {'CPU':>6} {'x':>5} {'daemon':>7} {'x both':>7} {'wall':>6} {'x':>5}  shortened"
    )
    for name, (cpu, wall, daemon, _) in medians.items():
        cpus = f"{cpu:6.1f} {cpu / floor_cpu:5.2f} {daemon:7.1f} {(cpu + daemon) / floor_cpu:7.2f}"
        shortened = sum(row[3] for row in samples[name])
        print(f"{name:22} {cpus} {wall:6.1f} {wall / floor_wall:5.2f}  {shortened}/{rounds}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
