"""Kill two proxies on one store at random moments, and check every request that reaches the stand-in.

    python bench/kills.py [KILLS] [SEED]

It runs the workload of tests/faults for longer, and needs Linux. The exit status is 1 if a promise broke.
"""

import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from faults.forked import Forked, Nursery
from faults.killing import SETTINGS, Killer
from faults.workload import Workload
from support.provider import Provider

from scrimp.core.runs import LOCAL_USER
from scrimp.store.store import Store

KILLS_IN_A_ROUND = 100  # the stand-in keeps every request, so each round has its own


def one_round(nursery: Nursery, home: Path, random: Random, kills: int) -> tuple[Counter[str], list[str]]:
    with ExitStack() as stack:
        provider = stack.enter_context(Provider(check=False))
        proxies = [stack.enter_context(Forked(nursery, home, provider.url, *SETTINGS[0])) for _ in range(2)]
        killer = Killer(random, provider, proxies)
        workload = Workload(random, provider, home, killer.post)
        while killer.kills.total() < kills:
            workload.step()
    counts = Counter(
        {f"kills {when}": count for when, count in killer.kills.items()}, kills=killer.kills.total()
    )
    return counts + workload.done + workload.witness.seen, workload.problems() + killer.problems()


def main(kills: int, seed: str) -> int:
    random, counts, problems = Random(seed), Counter[str](), list[str]()
    with tempfile.TemporaryDirectory() as folder, Nursery() as nursery:
        while (left := kills - counts["kills"]) > 0:
            more, found = one_round(nursery, Path(folder), random, min(left, KILLS_IN_A_ROUND))
            counts, problems = counts + more, problems + found
            print(f"{counts['kills']} kills, {len(problems)} problems", file=sys.stderr)
        with closing(Store(Path(folder))) as store:
            examined = store.check_integrity(LOCAL_USER)
    problems += [f"{ref} is lost" for ref in examined.lost]
    totals = {"pins": examined.pins, "originals": examined.originals, "problems": len(problems)}
    for name, count in (*sorted(counts.items()), *totals.items()):
        print(f"{name:24} {count:8,}")
    print(*problems[:20], sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2] if sys.argv[2:] else "0"))
