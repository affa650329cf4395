"""One budget for all slots, against the same slots each given a share of it. No model is called.

Usage: python bench/compiler.py DATA
DATA holds conversations/*.json.gz and captures/claude-code.jsonl.gz. The start of each conversation is
compiled as `scrimp compile` would, with Claude Code's longest captured list of tools. Dollars are the slots'
own expectations.
"""

import argparse
import gzip
import json
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from scrimp.build import build_engine
from scrimp.core.settings import Settings
from scrimp.engine.planner import Option, Proposal, choose, most_saved
from scrimp.providers.json_spans import to_json
from scrimp.reports.preview import preview_context, proposals_for

MODEL = "claude-opus-5-6"
MAX_MESSAGES = 81
TIGHTNESS = (0.25, 0.5, 0.75)  # from what the compiler cuts unasked, at 0, to all that it could, at 1

Choices = Sequence[Option | None]


def captured_tools(data: Path) -> list[dict]:
    with gzip.open(data / "captures/claude-code.jsonl.gz") as lines:
        bodies = [json.loads(row["body"]) for row in map(json.loads, lines) if row["method"] == "POST"]
    return max((body.get("tools", []) for body in bodies), key=len)


def saved(choices: Choices) -> int:
    return sum(option.saved_tokens for option in choices if option)


def dollars(choices: Choices) -> float:
    return sum(option.value for option in choices if option)


def together(proposals: Sequence[Proposal], excess: int) -> Choices:
    return choose(proposals, excess).choices


def apart(weight: Callable[[Sequence[Proposal]], float]) -> Callable[[Sequence[Proposal], int], Choices]:
    """Each slot cuts what pays, then its share of what is still over, or as much of that as it can."""

    def choose(proposals: Sequence[Proposal], excess: int) -> Choices:
        slots = [[one for one in proposals if one.feature is name] for name in {p.feature for p in proposals}]
        over, total = excess - saved(choose(proposals).choices), sum(map(weight, slots))
        choices: list[Option | None] = []
        for slot in slots:
            share = saved(choose(slot).choices) + math.ceil(over * weight(slot) / total)
            choices += choose(slot, min(share, most_saved(slot))).choices
        return choices

    return choose


def room(proposals: Sequence[Proposal]) -> int:
    return most_saved(proposals) - saved(choose(proposals).choices)


WAYS = {
    "one budget": together,
    "shares by room to cut": apart(room),
    "equal shares": apart(lambda slot: room(slot) > 0),
}


def report(requests: Sequence[Sequence[Proposal]]) -> None:
    unforced = sum(dollars(choose(one).choices) for one in requests)
    print(f"{len(requests)} requests; with no budget the cuts are expected to save ${unforced:.2f}\n")
    print(f"tightness  {'':24}fit  dollars given up  against one budget  CPU ms")
    for tightness in TIGHTNESS:
        excesses = [most_saved(one) - int((1 - tightness) * room(one)) for one in requests]
        least = 0.0
        for name, select in WAYS.items():
            started = time.process_time()
            plans = list(map(select, requests, excesses))
            took = (time.process_time() - started) / len(plans) * 1000
            fit = sum(saved(plan) >= excess for plan, excess in zip(plans, excesses, strict=True)) / len(
                plans
            )
            loss = unforced - sum(map(dollars, plans))
            least = least or loss
            print(f"{tightness:9}  {name:22}{fit:5.0%}{loss:18.2f}{loss / least:19.2f}x{took:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    tools, requests = captured_tools(data), []
    with tempfile.TemporaryDirectory() as home, closing(build_engine(Path(home), Settings())) as engine:
        for path in sorted(data.glob("conversations/*.json.gz")):
            messages = json.loads(gzip.decompress(path.read_bytes()))["messages"][:MAX_MESSAGES]
            context = preview_context(
                engine.deps, to_json({"model": MODEL, "tools": tools, "messages": messages}), is_deep=True
            )
            requests.append(proposals_for(engine.deps, context))
    report([one for one in requests if room(one) > 0])


if __name__ == "__main__":
    main()
