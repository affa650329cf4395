"""What the tool gate takes off real agents' schemas, and what it costs a request. No model is called.

Usage: python bench/tool_gate.py DATA
It installs and runs the agents and MCP servers of `make e2e`. DATA holds conversations/*.json.gz,
whose opening prompts are then put to the gate beside OpenCode's tools.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from routing_turns import load_recordings

from scrimp.build import build_engine
from scrimp.core.features import Feature
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.engine import Engine
from scrimp.engine.request import Inbound
from scrimp.features.tool_gate.chances import is_core
from scrimp.providers.anthropic import AnthropicMessages
from scrimp.providers.json_spans import to_json

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mcp_servers import OPENCODE, give_opencode_servers, remember_the_limit
from support.provider import Request
from support.provider.tool_search import ToolSearch, deferred_names, schemas_billed
from support.rig import Rig

TASK = "What does LIMIT in rates.py do? Make a note of it."
AGENTS = {
    "OpenCode, four MCP servers": ("opencode", OPENCODE, {}),
    "Claude Code": ("claude", ["-p"], {}),
    "Claude Code, its own search off": ("claude", ["-p"], {"ENABLE_TOOL_SEARCH": "false"}),
    "oh-my-pi": ("omp", ["--model", "anthropic/claude-sonnet-4-5", "-p"], {}),
}
DIALECT = AnthropicMessages()
REPEATS = 300


def last_requests(agent: str, arguments: list[str], environment: dict[str, str]) -> list[Request]:
    """Gated, then observed. For OpenCode each comes after the call of a server's tool."""
    with tempfile.TemporaryDirectory() as folder, Rig(agent, Path(folder)) as rig:
        ToolSearch(rig.provider)
        if agent == "opencode":
            give_opencode_servers(rig)
            rig.provider.script = remember_the_limit
        last = []
        for task, options in ((TASK, []), (f"{TASK} Thanks.", ["--observe"])):
            rig.run(*arguments, task, options=options, env=environment)
            last.append([request for request in rig.provider.turns if request.tools][-1])
        return last


def with_note(request: Request) -> int:
    notes = (block.text for block in request.blocks if "available, but not loaded" in block.text)
    return schemas_billed(request) + sum(map(len, notes))


def report_agents() -> dict:
    """Returns OpenCode's own request."""
    print(f"{'Characters of schemas billed':34}tools  deferred   direct    gated  with the note")
    plain_requests = []
    for name, how in AGENTS.items():
        gated, plain = last_requests(*how)
        ours = len(deferred_names(gated)) - len(deferred_names(plain))
        sizes = f"{schemas_billed(plain):9,}{schemas_billed(gated):9,}"
        change = with_note(gated) / schemas_billed(plain) - 1
        print(f"{name:34}{len(plain.body['tools']):5}{ours:10}{sizes}{change:15.0%}", flush=True)
        plain_requests.append(plain.body)
    return plain_requests[0]


def send(engine: Engine, body: bytes, apply: frozenset[Feature] = frozenset({Feature.TOOL_GATE})) -> bytes:
    run = Run(agent="opencode", apply=apply)
    inbound = Inbound(dialect=DIALECT, path="/v1/messages", body=body, run=run, at=time.time())
    return engine.prepare(inbound).outbound.body


def opening(request: dict, prompt: str) -> bytes:
    return to_json(request | {"messages": [{"role": "user", "content": prompt}]})


def report_prompts(engine: Engine, request: dict, data: Path) -> None:
    recordings = load_recordings(data)
    prompts = {next((turn.prompt for turn in one.turns if turn.prompt), "") for one in recordings} - {""}
    whole, falls, lists = len(to_json(request["tools"])), [], []
    for prompt in sorted(prompts):
        sent = json.loads(send(engine, opening(request, prompt)))
        loaded = [tool for tool in sent["tools"] if not tool.get("defer_loading")]
        falls.append(1 - (len(to_json(loaded)) + len(to_json(sent["messages"][1:]))) / whole)
        lists.append(tuple(tool["name"] for tool in loaded))
    usual = max(map(lists.count, set(lists))) / len(lists)
    print(
        f"\n{len(prompts)} recorded opening prompts: schemas fall by a median {median(falls):.0%}, "
        f"at least {quantiles(falls, n=10)[0]:.0%} for nine in ten, at least {min(falls):.0%} for all. "
        f"{usual:.0%} get the same list."
    )
    called = [{call.name for turn in one.turns for call in turn.calls} for one in recordings]
    others = [sum(not is_core(name) for name in names) for names in called]
    print(
        f"{sum(map(bool, others))} of {len(others)} recorded threads call a tool that is not core; "
        f"{sum(others) / len(others):.2f} such tools a thread."
    )


def cpu_ms(work: Callable[[int], object]) -> float:
    started = time.process_time()
    for number in range(REPEATS):
        work(number)
    return (time.process_time() - started) / REPEATS * 1000


def report_speed(engine: Engine, request: dict) -> None:
    gated, observed = opening(request, "Gate this."), opening(request, "Observe this.")
    send(engine, gated)
    send(engine, observed, frozenset())
    times = {
        "parse and write the body (the floor for a rewriter)": cpu_ms(lambda _: to_json(json.loads(gated))),
        "a known request, no gate": cpu_ms(lambda _: send(engine, observed)),
        "a known request, the gate replayed": cpu_ms(lambda _: send(engine, gated)),
        "a thread's first request, observed": cpu_ms(
            lambda n: send(engine, observed.replace(b"Observe this", b"Observe %d" % n), frozenset())
        ),
    }
    print("\nCPU for each request")
    for name, ms in times.items():
        print(f"  {name:54}{ms:6.2f} ms{ms / next(iter(times.values())):6.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, request = parser.parse_args().data, report_agents()
    with tempfile.TemporaryDirectory() as home, closing(build_engine(Path(home), Settings())) as engine:
        report_prompts(engine, request, data)
        report_speed(engine, request)


if __name__ == "__main__":
    main()
