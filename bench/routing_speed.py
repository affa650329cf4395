"""CPU time of the engine on recorded conversations: with no router, observing, and routing.

Usage: python bench/routing_speed.py DATA
"""

import argparse
import gzip
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scrimp.build import build_engine
from scrimp.core.features import Feature
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.engine import Engine
from scrimp.engine.request import Inbound
from scrimp.providers.anthropic import AnthropicMessages

EVERY = 8  # of the conversations
ARMS = {"no router": None, "observing": frozenset(), "routing": frozenset({Feature.ROUTE})}


def requests_in(path: Path) -> Iterator[bytes]:
    messages = json.loads(gzip.decompress(path.read_bytes()))["messages"]
    for end in range(1, len(messages), 2):
        yield json.dumps(
            {"model": "claude-opus-5-6", "max_tokens": 32000, "messages": messages[:end]}
        ).encode()


def milliseconds(paths: list[Path], applied: frozenset[Feature] | None) -> float:
    dialect, run, spent = AnthropicMessages(), Run(apply=applied or frozenset()), []
    with tempfile.TemporaryDirectory() as home:
        engine = build_engine(Path(home), Settings())
        if applied is None:
            engine.recorder.close()
            engine = Engine(replace(engine.deps, slots=engine.deps.slots[1:]))
        for body in (body for path in paths for body in requests_in(path)):
            started = time.process_time()
            engine.prepare(Inbound(dialect=dialect, path="/v1/messages", body=body, run=run, at=time.time()))
            spent.append(time.process_time() - started)
        engine.close()
    return 1000 * sum(spent[1:]) / len(spent[1:])  # the first opens the store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    paths = sorted(parser.parse_args().data.glob("conversations/*.json.gz"))[::EVERY]
    rounds = [{name: milliseconds(paths, applied) for name, applied in ARMS.items()} for _ in range(3)]
    best = {name: min(one[name] for one in rounds) for name in ARMS}
    for name, each in best.items():
        print(f"{name:10} {each:5.2f} ms a request  {each / best['no router']:.2f}x")


if __name__ == "__main__":
    main()
