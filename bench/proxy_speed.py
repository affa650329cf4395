"""Time and CPU per request, on growing conversations: a bare relay, scrimp and, if given, Headroom.

    python bench/proxy_speed.py DATA/conversations [--headroom SCRIPT VENV]

scrimp sees every step, so that its pins are real. Around each size all get the same requests, in turn.
"""

import argparse
import asyncio
import os
import signal
import statistics
import tempfile
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

from proxy_rig import Conversation, Rig, Server, enter_namespace, recorded_steps, rig

KB, MB = 1000, 1_000_000
SIZES = {40 * KB: (12, 5), 400 * KB: (4, 15), 2 * MB: (1, 40), 20 * MB: (1, 12)}  # conversations, steps timed
STARTS = 5
LARGEST_GROWN = 2 * MB  # past it the history arrives at once, and Headroom is left out


async def measure(rig: Rig, servers: dict[str, Server], folder: Path, size: int) -> None:
    times, firsts, cpu = defaultdict(list), defaultdict(list), defaultdict(list)
    conversations, timed = SIZES[size]
    steps = recorded_steps(folder)
    for number in range(conversations):
        conversation = Conversation(f"Task {number} of size {size}.")
        while conversation.size < size * 0.92:
            conversation.add(*(step := next(steps)))
            rig.upstream.reply = step[1]
            if size <= LARGEST_GROWN:
                await rig.post(servers["scrimp"], conversation.body())
        for server in servers.values():
            await rig.post(server, conversation.body())
        for _ in range(timed):
            conversation.add(*(step := next(steps)))
            rig.upstream.reply, body = step[1], conversation.body()
            for name, server in servers.items():
                before = server.cpu_seconds
                chunks = await rig.post(server, body)
                await asyncio.sleep(0.02)  # what it does after the reply counts too
                times[name].append(chunks[-1])
                firsts[name].append(chunks[0])
                cpu[name].append(server.cpu_seconds - before)
    floor = statistics.median(times["relay"])
    for name, server in servers.items():
        median, first = statistics.median(times[name]), statistics.median(firsts[name])
        print(
            f"{size // KB:>6} KB  {name:9} {1000 * median:8.1f} {median / floor:8.1f}"
            f" {1000 * statistics.quantiles(times[name], n=20)[-1]:8.1f}"
            f" {1000 * (first - statistics.median(firsts['relay'])):11.1f}"
            f" {1000 * statistics.mean(cpu[name]):8.1f} {server.megabytes('VmHWM'):8.0f}",
            flush=True,
        )


async def main(options: argparse.Namespace, scratch: Path) -> None:
    async with rig() as running:
        starts = {"relay": running.relay, "scrimp": partial(running.scrimp, scratch / "home")}
        if options.headroom:
            script, venv = options.headroom
            command = ["sh", script, venv, "{port}", running.url, scratch / "peer"]
            starts["headroom"] = partial(running.start, command)
        servers, ready = {}, defaultdict(list)
        for _, (name, start) in product(range(STARTS), starts.items()):
            if name in servers:
                os.kill(servers[name].pid, signal.SIGKILL)
            servers[name] = await start()
            ready[name].append(servers[name].ready_seconds)
        print("ready after", ", ".join(f"{name} {statistics.median(ready[name]):.2f} s" for name in servers))
        print(f"{'':20}   p50 ms  x relay   p95 ms  first byte   CPU ms  peak MB")
        for size in (size for size in SIZES if size <= options.up_to * KB):
            if size > LARGEST_GROWN:
                servers.pop("headroom", None)
            await measure(running, servers, options.conversations, size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--headroom", nargs=2, metavar=("SCRIPT", "VENV"))
    parser.add_argument("--up-to", type=int, default=20_000, metavar="KB")
    arguments = parser.parse_args()
    enter_namespace()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(arguments, Path(folder)))
