"""The time and memory of indexing, refreshing and querying, beside a floor: parsing the Python files alone.

The repository is copied first, so it is not changed. Needs a POSIX system.
"""

import argparse
import json
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import tree_sitter_python
from tree_sitter import Language, Parser

from scrimp.graph import open_graph

WORKERS = 2


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(job: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    job()
    return time.perf_counter() - wall, cpu_seconds() - cpu


def parse_only(root: Path) -> None:
    parser = Parser(Language(tree_sitter_python.language()))
    for file in root.rglob("*.py"):
        parser.parse(file.read_bytes())


def peak_megabytes() -> float:
    """An upper bound: this process's peak, and the largest worker's for each worker."""
    own, worker = (
        resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return (own + WORKERS * worker) / (2**20 if sys.platform == "darwin" else 2**10)


def measure(root: Path, home: Path, queries: list[str]) -> dict[str, float]:
    with open_graph(root, home, rebuild=True) as graph:
        first = timed(partial(graph.refresh, workers=WORKERS))
        edited = max(root.rglob("*.py"), key=lambda file: file.stat().st_size)
        refreshes = []
        for _ in range(5):
            edited.write_bytes(edited.read_bytes() + b"\n# edited\n")
            refreshes.append(timed(graph.refresh))
        asked = [timed(partial(graph.rank, query)) for query in queries]
        figures = {"files": graph.summary().files}
    for clock, name in enumerate(("wall", "CPU")):
        times = sorted(1000 * each[clock] for each in asked)
        figures[f"first index, {name} s"] = first[clock]
        figures[f"refresh, median {name} s"] = statistics.median(each[clock] for each in refreshes)
        figures[f"query, median {name} ms"] = statistics.median(times)
        figures[f"query, 95th percentile {name} ms"] = times[len(times) * 95 // 100]
    figures |= {"peak memory, MB": peak_megabytes(), "index, MB": graph.file.stat().st_size / 2**20}
    _, floor = timed(partial(parse_only, root))
    return figures | {"floor: parsing alone, CPU s": floor, "first index / floor": first[1] / floor}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("issues", type=Path, help="JSON lines with an `issue` or a `prompt`, used as queries")
    parser.add_argument("--copies", type=int, default=1, help="also measure this many copies side by side")
    arguments = parser.parse_args()
    with arguments.issues.open(encoding="utf-8") as lines:
        queries = [row.get("issue") or row["prompt"] for row in map(json.loads, lines)][:100]
    with tempfile.TemporaryDirectory() as scratch:
        runs = []
        for copies in sorted({1, arguments.copies}):
            root = Path(scratch) / f"{copies}"
            for number in range(copies):
                shutil.copytree(arguments.repository, root / f"copy{number}", symlinks=True)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that each peak is its own
                runs.append(fresh.submit(measure, root, Path(scratch) / "home", queries).result())
    for name, value in runs[0].items():
        scaled = "".join(f"{run[name]:12,.2f}  x{run[name] / value:.1f}" for run in runs[1:])
        print(f"{name:34}{value:10,.2f}{scaled}")


if __name__ == "__main__":
    main()
