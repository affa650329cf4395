"""A stand-in for Anthropic's Messages API. It caches, bills and refuses as the real one does."""

import hashlib
import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from aiohttp import web

from scrimp.core.usage import Usage

Json = dict[str, Any]

_MAX_MARKS, _LOOK_BACK, _SMALLEST_CACHED = 4, 20, 1024
_TOKEN = re.compile(r" ?[A-Za-z]{1,8}|\d{1,3}|\s+|[^\w\s]{1,2}|.")  # not the counter that scrimp decides by


class RefusedError(Exception):
    """The real API would answer 400."""


class DemoProvider:
    """One account. Set `reply` to the blocks that the model should answer with next."""

    def __init__(self) -> None:
        self.reply: list[Json] = []
        self.bill = Usage()
        self.results: list[str] = []  # of the last request, as the model saw them
        self._cached: set[str] = set()

    def application(self) -> web.Application:
        app = web.Application(client_max_size=2**25)
        app.router.add_post("/v1/messages", self._messages)
        return app

    async def _messages(self, request: web.Request) -> web.Response:
        try:
            return web.json_response(self._answer(await request.json()))
        except RefusedError as refusal:
            error = {"type": "invalid_request_error", "message": str(refusal)}
            return web.json_response({"type": "error", "error": error}, status=400)

    def _answer(self, request: Json) -> Json:
        _check_pairing(request["messages"])
        self.results = [_text(block) for block in _blocks(request) if block.get("type") == "tool_result"]
        chain, sizes, marks = hashlib.sha256(request["model"].encode()), [], []
        prefixes: list[str] = []
        for block in _blocks(request):
            if block.get("type") == "thinking":
                if block["signature"] != chain.hexdigest():
                    raise RefusedError("Invalid `signature`. The block is bound to a different conversation.")
                continue
            if "cache_control" in block:
                marks.append(len(prefixes))
            chain.update(_text(block).encode(errors="surrogatepass"))
            prefixes.append(chain.hexdigest())
            sizes.append(count_tokens(_text(block)))
        if len(marks) > _MAX_MARKS:
            raise RefusedError("A maximum of 4 blocks with cache_control may be provided.")
        usage = self._charge(prefixes, [0, *accumulate(sizes)], marks)
        thinking = {"type": "thinking", "thinking": "", "signature": chain.hexdigest()}
        return {
            "id": f"msg_{prefixes[-1][:24]}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [thinking, *self.reply],
            "stop_reason": "tool_use" if self.reply[-1]["type"] == "tool_use" else "end_turn",
            "usage": {
                "input_tokens": usage.uncached,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "output_tokens": usage.output,
            },
        }

    def _charge(self, prefixes: list[str], totals: list[int], marks: list[int]) -> Usage:
        in_reach = (at for mark in marks for at in range(max(0, mark - _LOOK_BACK + 1), mark + 1))
        read = max((totals[at + 1] for at in in_reach if prefixes[at] in self._cached), default=0)
        written = [mark for mark in marks if totals[mark + 1] >= _SMALLEST_CACHED]
        self._cached.update(prefixes[mark] for mark in written)
        covered = max([read, *(totals[mark + 1] for mark in written)])
        output = sum(count_tokens(_text(block)) for block in self.reply)
        usage = Usage(totals[-1] - covered, read, covered - read, 0, output)
        self.bill += usage
        return usage


def count_tokens(text: str) -> int:
    return len(_TOKEN.findall(text)) + 4


def _blocks(request: Json) -> Iterator[Json]:
    yield from (*request["tools"], *request["system"])
    for message in request["messages"]:
        yield from message["content"]


def _text(block: Json) -> str:
    content = block.get("text", block.get("content"))
    plain = {key: value for key, value in block.items() if key != "cache_control"}
    return content if isinstance(content, str) else json.dumps(plain, sort_keys=True)


def _check_pairing(messages: list[Json]) -> None:
    waiting: set[str] = set()
    for message in messages:
        blocks = message["content"]
        if {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"} != waiting:
            raise RefusedError("Each `tool_use` needs its `tool_result` in the next message.")
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
