"""The proxy under load, beside a bare relay: many streams, one huge result, a long run, a large store.

python bench/proxy_load.py DATA/conversations [--requests 20000]
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

from proxy_rig import Conversation, Rig, Server, enter_namespace, recorded_steps, rig

from scrimp.core.decisions import Origin
from scrimp.core.pins import Pin
from scrimp.store.store import Store

STREAMS, TICK, STEPS_A_THREAD, PINS = 200, 0.01, 40, 1_000_000


def opened(name: str, steps) -> bytes:
    conversation = Conversation(name)
    for step in islice(steps, 6):
        conversation.add(*step)
    return conversation.body()


async def many_streams(rig: Rig, server: Server, bodies: list[bytes]) -> str:
    rig.upstream.ticks, rig.upstream.tick_seconds = 20, 0.05
    streams = await asyncio.gather(*(rig.post(server, body) for body in bodies), return_exceptions=True)
    finished = [stream for stream in streams if isinstance(stream, list)]
    last = max(stream[-1] for stream in finished)
    return f"{len(finished)} of {len(bodies)} streams finished, the last after {last:.2f} s"


async def huge_result(rig: Rig, server: Server, small: bytes) -> str:
    conversation = Conversation("Dump the table.")
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": "make"}}
    log = "".join(f"[{n:07}] copied unit {n * 7} of the bundle to the staging area\n" for n in range(160_000))
    conversation.add([], [call])
    conversation.add([{"type": "tool_result", "tool_use_id": "call", "content": log}], [])
    body = conversation.body()
    rig.upstream.ticks, rig.upstream.tick_seconds = 300, TICK
    beside = asyncio.ensure_future(rig.post(server, small))
    await asyncio.sleep(0.5)
    await rig.post(server, body)
    longest = max(later - earlier for earlier, later in pairwise(await beside))
    return f"a {len(body) / 1e6:.0f} MB result held another stream for {1000 * (longest - TICK):.0f} ms"


async def play(rig: Rig, server: Server, steps, requests: int, name: str) -> list[float]:
    rig.upstream.ticks, times = 0, []
    for number, step in enumerate(islice(steps, requests)):
        if number % STEPS_A_THREAD == 0:
            conversation = Conversation(f"{name} {number}")
        conversation.add(*step)
        times.append((await rig.post(server, conversation.body()))[-1])
    return times


def fill_with_pins(home: Path) -> None:
    origin, pin = Origin(user="local", agent="", thread="", at=time.time()), Pin(ref="r" + "0" * 15)
    with closing(Store(home)) as store:
        for _ in range(PINS // 50_000):
            store.pins.commit(origin, {os.urandom(16): pin for _ in range(50_000)}, ())


def megabytes_in(home: Path) -> float:
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6


async def main(options: argparse.Namespace, scratch: Path) -> None:
    folder = options.conversations
    async with rig() as running:
        steps = recorded_steps(folder)
        bodies = [opened(f"Stream {number}", steps) for number in range(STREAMS)]
        for name, server in (
            ("relay", await running.relay()),
            ("scrimp", await running.scrimp(scratch / "a")),
        ):
            print(f"{name}: {await many_streams(running, server, bodies)}")
            print(f"{name}: {await huge_result(running, server, bodies[0])}", flush=True)

        fill_with_pins(scratch / "full")
        for name in ("empty", "full"):
            server = await running.scrimp(scratch / name, "--store-bodies")
            before = megabytes_in(scratch / name)
            times = await play(running, server, recorded_steps(folder), 400, "Store")
            grown = megabytes_in(scratch / name) - before
            print(f"{name} store: {1000 * statistics.median(times):.1f} ms a request, grew {grown:.1f} MB")

        server, steps = await running.scrimp(scratch / "long"), recorded_steps(folder)
        for tenth in range(1, 11):
            await play(running, server, steps, options.requests // 10, f"Tenth {tenth}")
            print(f"after {tenth * options.requests // 10} requests: {server.megabytes():.0f} MB", flush=True)
        print(f"at its peak: {server.megabytes('VmHWM'):.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--requests", type=int, default=20_000)
    arguments = parser.parse_args()
    enter_namespace()
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(main(arguments, Path(home)))
