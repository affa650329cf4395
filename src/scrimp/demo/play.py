"""Play the job twice to the stand-in: direct, and through a real proxy in a process of its own."""

import contextlib
import os
import re
import subprocess
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from scrimp.core.errors import ScrimpError
from scrimp.core.references import REF_PATTERN, Reference
from scrimp.core.runs import LOCAL_USER
from scrimp.core.usage import Usage
from scrimp.daemon.lifecycle import SCRIMP_COMMAND
from scrimp.demo import work
from scrimp.demo.provider import DemoProvider, Json
from scrimp.server.listen import bind, serving
from scrimp.store.vault import Vault

MODEL = "claude-opus-5-6"
INSTRUCTION_WORDS = 9000  # an agent's system prompt and tools, which no codec touches
_MARK = {"cache_control": {"type": "ephemeral"}}
_TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Read", "Edit")]
_GAP = re.compile(r"\[scrimp: \d+ lines hidden")


@dataclass
class DemoResult:
    """What one playing of the job cost, and what the model saw."""

    bill: Usage = field(default_factory=Usage)
    requests: int = 0
    seen: list[str] = field(default_factory=list)  # each step's result, as the model saw it
    recovered: str = ""  # the reference that the model fetched


async def direct(steps: Sequence[work.Step]) -> DemoResult:
    async with _stand_in() as (provider, url):
        return await _converse(steps, provider, url, None)


async def through_scrimp(steps: Sequence[work.Step], home: Path) -> DemoResult:
    async with _stand_in() as (provider, url):
        with _proxy(home, url) as proxy:
            return await _converse(steps, provider, proxy, Vault(home))


def exact_originals(steps: Sequence[work.Step], outcome: DemoResult, home: Path) -> list[bool]:
    """For each result that was shortened: whether its reference gives back every byte."""
    changed = [
        (step.output, seen) for step, seen in zip(steps, outcome.seen, strict=True) if seen != step.output
    ]
    return [Vault(home).get(LOCAL_USER, _ref_in(seen)) == original for original, seen in changed]


async def _converse(
    steps: Sequence[work.Step], provider: DemoProvider, url: str, vault: Vault | None
) -> DemoResult:
    outcome = DemoResult()
    messages: list[Json] = [{"role": "user", "content": [{"type": "text", "text": work.TASK}]}]

    async def ask(reply: Json) -> None:
        provider.reply = [reply]
        messages.append({"role": "assistant", "content": await _post(session, url, messages)})
        outcome.requests += 1

    async def use(tool: str, arguments: Json, output: str) -> None:
        call = f"toolu_{outcome.requests:04}"
        await ask({"type": "tool_use", "id": call, "name": tool, "input": arguments})
        messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": output}]}
        )

    async with aiohttp.ClientSession() as session:
        for step in steps:
            # To show what a recovery costs, the model asks for some of the first hidden lines.
            gap = next(filter(None, map(_GAP.search, provider.results)), None)
            if vault and gap and not outcome.recovered:
                outcome.recovered = f"{_ref_in(gap.string)}:1-20"
                text = vault.expand(LOCAL_USER, Reference.parse(outcome.recovered))
                await use("Bash", {"command": f"scrimp expand {outcome.recovered}"}, text)
            await use(step.tool, step.arguments, step.output)
        await ask({"type": "text", "text": work.SUMMARY})
    calls = (message["content"][-1] for message in messages[1:-1:2])
    results = zip(calls, provider.results, strict=True)
    outcome.seen = [seen for call, seen in results if "scrimp expand" not in str(call["input"])]
    outcome.bill = provider.bill
    return outcome


async def _post(session: aiohttp.ClientSession, url: str, messages: list[Json]) -> list[Json]:
    *earlier, last = messages
    request = {
        "model": MODEL,
        "max_tokens": 32_000,
        "thinking": {"type": "adaptive"},
        "tools": _TOOLS,
        "system": [{"type": "text", "text": " careful" * INSTRUCTION_WORDS, **_MARK}],
        "messages": [*earlier, {**last, "content": [{**last["content"][0], **_MARK}]}],
    }
    async with session.post(f"{url}/v1/messages", json=request) as response:
        answer = await response.json()
    if response.status != 200:
        raise ScrimpError(f"the stand-in refused a request: {answer['error']['message']}")
    return list(answer["content"])


def _ref_in(envelope: str) -> str:
    return str(re.findall(REF_PATTERN, envelope)[0])


@contextlib.asynccontextmanager
async def _stand_in() -> AsyncIterator[tuple[DemoProvider, str]]:
    provider, listener = DemoProvider(), bind(0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with serving(provider.application(), listener):
        yield provider, url


@contextlib.contextmanager
def _proxy(home: Path, upstream: str) -> Iterator[str]:
    options = ["--port=0", f"--home={home}", f"--upstream={upstream}", "--apply=safe", "--recovery=shell"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SCRIMP_")}
    command = [*SCRIMP_COMMAND, "up", *options]
    with subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline() if process.stderr else ""
            if not (address := re.search(r"http://[\d.:]+", said)):
                raise ScrimpError(f"the proxy did not start: {said.strip().removeprefix('scrimp: ')}")
            yield address[0]
        finally:
            process.terminate()
