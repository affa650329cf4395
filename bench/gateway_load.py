"""Requests a second through a gateway, and what each costs it and its database.

    python bench/gateway_load.py CONVERSATIONS

Recorded conversations take turns, as a team's do, so a worker has mostly forgotten one by its next request.
Each has a member and a token of its own. The provider answers at once. It needs Linux and PostgreSQL.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import aiohttp
from aiohttp import web

from referee.provider import OPUS
from referee.recording import Recording, recordings_at
from scrimp.store import open_store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.gateway import Replica, call
from support.postgres import Postgres, query
from support.waiting import until

CLIENTS = 8
DATABASE_WORK = """
    SELECT sum(calls), sum(rows), sum(total_exec_time), pg_database_size(current_database()),
        pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text::bigint
    FROM pg_stat_statements"""
MEASURES = (
    "statements",
    "rows read or written",
    "ms in statements",
    "bytes stored",
    "bytes of WAL",
    "commits",
)


def bodies_of(recording: Recording) -> Iterator[bytes]:
    """Each message is encoded once, so that the client costs little."""
    request = recording.request(recording.messages[:1], OPUS)
    fields = {name: value for name, value in request.items() if name != "messages"}
    opening = json.dumps(fields | {"cache_control": {"type": "ephemeral"}})[:-1].encode() + b', "messages": ['
    messages = [json.dumps(message).encode() for message in recording.messages]
    return (opening + b", ".join(messages[:count]) + b"]}" for count in range(1, len(messages), 2))


def provide(listener: socket.socket) -> None:
    async def answer(request: web.Request) -> web.Response:
        tokens = len(await request.read()) // 4
        usage = {"cache_read_input_tokens": tokens, "cache_creation_input_tokens": 900, "output_tokens": 300}
        return web.json_response(
            {"type": "message", "stop_reason": "tool_use", "content": [], "usage": usage}
        )

    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/messages", answer)
    web.run_app(app, sock=listener, print=None, access_log=None)


async def replay(url: str, recordings: list[Recording], tokens: list[str]) -> Counter[str]:
    waiting = deque(
        (bodies_of(recording), token) for recording, token in zip(recordings, tokens, strict=True)
    )
    total = Counter[str]()

    async def client(session: aiohttp.ClientSession) -> None:
        while waiting:
            bodies, token = waiting.popleft()
            if body := next(bodies, None):
                async with session.post(
                    f"{url}/v1/messages", data=body, headers={"x-scrimp-token": token}
                ) as reply:
                    await reply.read()
                total.update(requests=1, bytes=len(body))
                waiting.append((bodies, token))

    # A connection for each request, as nginx makes them, so that any worker may take it.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(force_close=True), raise_for_status=True
    ) as session:
        started = time.perf_counter()
        await asyncio.gather(*(client(session) for _ in range(CLIENTS)))
    total["seconds"] = time.perf_counter() - started
    return total


def usage_of(root: int) -> tuple[float, float]:
    """Seconds of CPU of a process and its children, and the most megabytes that one of them holds."""
    ticks, pages = 0, 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if root in (int(path.parent.name), int(fields[1])):
                ticks, pages = ticks + sum(map(int, fields[11:15])), max(pages, int(fields[21]))
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGESIZE") / 2**20


def through_gateway(
    workers: int, recordings: list[Recording], upstream: str, postgres: Postgres
) -> dict[str, float]:
    url = postgres.new_database()
    query(url, "CREATE EXTENSION pg_stat_statements")
    options = [
        "--store",
        url,
        "--upstream",
        upstream,
        "--apply",
        "safe",
        "--recovery",
        "shell",
        "--require-tokens",
    ]
    with tempfile.TemporaryDirectory() as folder, closing(open_store(Path(folder), url)) as store:
        tokens = [store.team.add(f"member-{number}") for number in range(len(recordings) + 1)]
        gateway = Replica(Path(folder), *options, "--workers", workers)

        def readings() -> list[float]:
            time.sleep(1)  # for the last rows of the ledger
            used = [1000 * usage_of(pid)[0] for pid in (gateway.process.pid, postgres.pid)]
            return [*used, *map(float, query(url, DATABASE_WORK)[0])]

        try:
            until(lambda: call(f"{gateway.wait().url}/ready").status == 200)
            asyncio.run(replay(gateway.url, recordings[:1], tokens[-1:]))  # it loads what it needs
            before = readings()
            total = asyncio.run(replay(gateway.url, recordings, tokens[:-1]))
            each = [
                (late - early) / total["requests"] for early, late in zip(before, readings(), strict=True)
            ]
            megabytes = usage_of(gateway.process.pid)[1]
        finally:
            gateway.kill()
    figures = dict(zip(("gateway CPU ms", "database CPU ms", *MEASURES), each, strict=True))
    return {"requests a second": total["requests"] / total["seconds"], **figures, "MB a worker": megabytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder of transcripts or of recordings")
    parser.add_argument("--every", type=int, default=4, metavar="N", help="take every Nth conversation")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    upstream = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=provide, args=[listener], daemon=True).start()
    recordings = list(recordings_at(options.corpus, options.every))

    floor = asyncio.run(replay(upstream, recordings, [""] * len(recordings)))
    rate, size = floor["requests"] / floor["seconds"], floor["bytes"] / floor["requests"]
    print(
        f"{len(recordings)} conversations, {floor['requests']:,} requests of {size / 1000:.0f} kB on average"
    )
    print(f"with no gateway: {rate:,.0f} requests a second")
    with Postgres("shared_preload_libraries='pg_stat_statements'") as postgres:
        runs = [through_gateway(workers, recordings, upstream, postgres) for workers in options.workers]
    print(f"{'workers':24}" + "".join(f"{workers:>10}" for workers in options.workers))
    for name in runs[0]:
        print(f"{name:24}" + "".join(f"{run[name]:10,.1f}" for run in runs))
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
