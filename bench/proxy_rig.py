"""Proxies side by side in a loopback-only namespace, between one client and one upstream. Linux only."""

import asyncio
import contextlib
import gzip
import itertools
import json
import os
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

from referee.blocks import event, events_of
from referee.servers import API_KEY, CLAUDE_CODE_HEADERS, free_port

MARK = {"cache_control": {"type": "ephemeral"}}
HEADERS = CLAUDE_CODE_HEADERS | API_KEY
warnings.simplefilter("ignore", ResourceWarning)  # aiohttp's, about large bodies


def enter_namespace() -> None:
    if not os.environ.get("BENCH_IN_NAMESPACE"):
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", ["unshare", "-rn", *inside], os.environ | {"BENCH_IN_NAMESPACE": "1"})


def recorded_steps(folder: Path) -> Iterator[tuple[list, list]]:
    """The blocks asked and answered at each step of every recording, in a fixed order, without end."""
    paths = sorted(folder.glob("*.json.gz"), key=lambda path: path.name[::-1])
    for lap, path in enumerate(itertools.cycle(paths)):
        text = gzip.decompress(path.read_bytes())
        messages = json.loads(text, object_hook=lambda block, lap=lap: _with_own_ids(block, lap))["messages"]
        contents = [m["content"] for m in messages]
        blocks = [[{"type": "text", "text": one}] if isinstance(one, str) else one for one in contents]
        steps = list(zip(blocks[::2], blocks[1::2], strict=False))
        yield from steps[:-1]
        yield steps[-1][0], [{"type": "text", "text": "Done."}]


def _with_own_ids(block: dict, lap: int) -> dict:
    key = {"tool_use": "id", "tool_result": "tool_use_id"}.get(str(block.get("type")))
    return block | {key: f"{block[key]}_{lap}"} if key in block else block


class Conversation:
    """Grows as Claude Code's does: one cache mark, which moves to the newest message."""

    def __init__(self, name: str) -> None:
        tools = [
            {"name": tool, "description": "Do it. " * 300, "input_schema": {"type": "object"}}
            for tool in ("Bash", "Read", "Edit")
        ]
        system = [{"type": "text", "text": "You are a careful coding agent. " * 300, **MARK}]
        fields = {
            "model": "claude-opus-5-6",
            "max_tokens": 32000,
            "stream": True,
            "system": system,
            "tools": tools,
        }
        self._opening = _compact(fields)[:-1] + b',"messages":['
        self._name, self._messages = name, []
        self.size = len(self._opening)

    def add(self, asked: list, answered: list) -> None:
        if not self._messages:
            asked = [{"type": "text", "text": self._name}, *(b for b in asked if b["type"] != "tool_result")]
        self._asked = asked
        self._messages += [
            _compact({"role": "user", "content": asked}),
            _compact({"role": "assistant", "content": answered}),
        ]
        self.size += len(self._messages[-1]) + len(self._messages[-2])

    def body(self) -> bytes:
        """The request that the last step answers."""
        last = _compact({"role": "user", "content": [*self._asked[:-1], self._asked[-1] | MARK]})
        return self._opening + b",".join([*self._messages[:-2], last]) + b"]}"


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


class Upstream:
    """Answers with `reply`, since Headroom acts only if the next request repeats what was really sent."""

    def __init__(self) -> None:
        self.reply: list = [{"type": "text", "text": "Done."}]
        self.ticks, self.tick_seconds = 0, 0.0  # further events, spread over time

    async def answer(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        usage = {"input_tokens": 5, "cache_read_input_tokens": len(body) // 4, "output_tokens": 50}
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "claude-opus-5-6",
            "usage": usage,
            "content": self.reply,
            "stop_reason": "end_turn",
        }
        if b'"stream":true' not in body and b'"stream": true' not in body:
            return web.json_response(message)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        events = events_of(message)
        await response.write(next(events))
        for _ in range(self.ticks):
            await asyncio.sleep(self.tick_seconds)
            await response.write(event("ping"))
        await response.write(b"".join(events))
        return response


@dataclass
class Server:
    url: str
    pid: int
    ready_seconds: float

    @property
    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # Linux's clock for another process

    def megabytes(self, field: str = "VmRSS") -> float:
        line = next(
            line for line in Path(f"/proc/{self.pid}/status").read_text().splitlines() if field in line
        )
        return int(line.split()[1]) / 1024


class Rig:
    def __init__(
        self, session: aiohttp.ClientSession, upstream: Upstream, url: str, stack: contextlib.AsyncExitStack
    ) -> None:
        self.session, self.upstream, self.url, self._stack = session, upstream, url, stack

    async def relay(self) -> Server:
        return await self.start(
            [sys.executable, Path(__file__).with_name("bare_relay.py"), "{port}", self.url]
        )

    async def scrimp(self, home: Path, *options: str) -> Server:
        where = ["--port", "{port}", "--upstream", self.url, "--home", home]
        return await self.start(
            [sys.executable, "-m", "scrimp", "up", *where, "--apply", "safe", "--recovery", "shell", *options]
        )

    async def start(self, command: Sequence[object]) -> Server:
        port = free_port()
        started, url = time.perf_counter(), f"http://127.0.0.1:{port}"
        words = [str(word).format(port=port) for word in command]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._stack.callback(lambda: (process.kill(), process.wait()))
        while process.poll() is None:
            with contextlib.suppress(aiohttp.ClientError):
                async with self.session.get(f"{url}/health"):
                    return Server(url, process.pid, time.perf_counter() - started)
            await asyncio.sleep(0.005)
        sys.exit(f"{words[0]} did not start")

    async def post(self, server: Server, body: bytes) -> list[float]:
        """When each chunk of the reply came, in seconds from the start."""
        started = time.perf_counter()
        async with self.session.post(f"{server.url}/v1/messages", data=body, headers=HEADERS) as response:
            response.raise_for_status()
            return [time.perf_counter() - started async for _ in response.content.iter_any()]


@contextlib.asynccontextmanager
async def rig() -> AsyncIterator[Rig]:
    upstream, app = Upstream(), web.Application(client_max_size=2**26)
    app.router.add_post("/v1/messages", upstream.answer)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    await web.SockSite(runner, listener, backlog=1024).start()
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        session = await stack.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        )
        yield Rig(session, upstream, f"http://127.0.0.1:{listener.getsockname()[1]}", stack)
