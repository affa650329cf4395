"""A real model does real tasks, and every tool result passes through scrimp before the model reads it.

    export TRIAL=$(mktemp -d)
    python bench/trial serve &
    cp -r REPOSITORY $TRIAL/NAME; echo "The task" > $TRIAL/NAME.txt
    python bench/trial start NAME
    echo '[{"name": "Bash", "input": {"command": "pytest -v"}}]' | python bench/trial step NAME
    python bench/trial score

The tools are Bash {command}, Read {file_path, offset, limit}, Write {file_path, content} and
Edit {file_path, old_string, new_string, replace_all}. They can change any file that you can.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from referee.blocks import Json, as_blocks, text_of
from referee.provider import OPUS, Account
from referee.servers import API_KEY, CLAUDE_CODE_HEADERS, Proxy, Upstream, post
from trial.scoring import MIN_OUTPUT_TOKENS, request_for, score
from trial.tools import LOOPBACK_ONLY, Tools

SERVER_FILE = "server.state"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin"


def serve(root: Path, scrimp: Path | None, apply: str, task_bin: Path, allow_network: bool) -> None:
    """Run the proxy and a stand-in provider, until interrupted."""
    if not allow_network and not (shutil.which("unshare") and _succeeds(*LOOPBACK_ONLY, "true")):
        sys.exit(
            "`unshare` cannot cut commands off from the network here; pass --allow-network to go without"
        )
    accounts = defaultdict(lambda: Account.without_binding(OPUS))

    def answer(request: Json, headers: Mapping[str, str]) -> Json:
        task = headers["x-task"]
        (root / f"{task}.shown").write_text(json.dumps(request["messages"]))
        return accounts[task].answer(request, as_blocks("ok"), MIN_OUTPUT_TOKENS)

    launcher = _write_launcher(root, scrimp)
    up = shlex.join([str(launcher), "up", "--apply", apply, "--recovery", "shell"])
    up += " --port {port} --upstream {upstream}"
    path = f"{launcher.parent}:{task_bin.absolute()}:{SYSTEM_PATH}"
    environment = {"HOME": str(root), "PATH": path}  # the tools' too, so `scrimp expand` finds the originals
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    with Upstream() as upstream, Proxy(up, upstream, root, environment=environment) as proxy:
        upstream.answer = answer
        state = {"port": proxy.port, "path": path, "allows_network": allow_network}
        try:
            (root / SERVER_FILE).write_text(json.dumps(state))
            print("ready", flush=True)
            signal.pause()
        finally:
            (root / SERVER_FILE).unlink(missing_ok=True)


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, env={"PATH": SYSTEM_PATH}, capture_output=True).returncode == 0


def _write_launcher(root: Path, scrimp: Path | None) -> Path:
    # -E and -P keep a task's own packages from replacing those that scrimp imports.
    command = [str(scrimp.absolute())] if scrimp else [sys.executable, "-EP", "-m", "scrimp"]
    launcher = root / "bin/scrimp"
    launcher.parent.mkdir(parents=True, exist_ok=True)
    launcher.unlink(missing_ok=True)
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)
    return launcher


def start(root: Path, task: str) -> None:
    """Print a task, and open its conversation."""
    words = _read(root / f"{task}.txt", "write the task there")
    _send(root, task, [{"role": "user", "content": as_blocks(words)}])
    print(words)


def step(root: Path, task: str) -> None:
    """Run the tool calls on standard input, and print their results as scrimp shows them."""
    server, messages = _server(root), json.loads(_read(root / f"{task}.json", "run `start` first"))
    try:
        calls = [
            {"type": "tool_use", "id": f"toolu_{task}_{len(messages)}_{at}"}
            | {"name": str(call["name"]), "input": dict(call["input"])}
            for at, call in enumerate(json.load(sys.stdin, strict=False))
        ]
    except (ValueError, TypeError, KeyError):
        calls = []
    if not calls:
        sys.exit('give a JSON list of calls, as [{"name": "Bash", "input": {"command": "ls"}}]')
    tools = Tools(root / task, root, server["path"], server["allows_network"])
    results = [tools.result_of(call) for call in calls]
    messages += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    for number, result in enumerate(_send(root, task, messages), 1):
        print(f"<result call={number}>\n{text_of(result)}\n</result>")


def print_scores(root: Path) -> None:
    """Print a line of JSON for each task."""
    for path in sorted(root.glob("*.shown")):
        whole, shown = (json.loads(one.read_text()) for one in (path.with_suffix(".json"), path))
        print(json.dumps({"task": path.stem, **score(whole, shown)}))


def _send(root: Path, task: str, messages: list[Json]) -> list[Json]:
    """Return the blocks of the last message, as they reached the provider."""
    headers = CLAUDE_CODE_HEADERS | API_KEY | {"x-task": task}
    status, reply = post(_server(root)["port"], json.dumps(request_for(messages)).encode(), headers)
    if status != 200:
        sys.exit(f"the request got {status}: {reply.decode(errors='replace')}")
    (root / f"{task}.json").write_text(json.dumps(messages))
    return json.loads((root / f"{task}.shown").read_text())[-1]["content"]


def _server(root: Path) -> Json:
    return json.loads(_read(root / SERVER_FILE, "run `serve`, and wait until it is ready"))


def _read(path: Path, advice: str) -> str:
    if not path.is_file():
        sys.exit(f"no {path}; {advice}")
    return path.read_text()


def main() -> None:
    parser = argparse.ArgumentParser(
        "bench/trial", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for name, run in {"serve": serve, "start": start, "step": step, "score": print_scores}.items():
        parsers[name] = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        parsers[name].set_defaults(run=run)
    parsers["start"].add_argument("task")
    parsers["step"].add_argument("task")
    add = parsers["serve"].add_argument
    add("--apply", default="safe", metavar="FEATURES", help="default: safe")
    add("--scrimp", type=Path, metavar="COMMAND", help="another scrimp than this Python's")
    add(
        "--task-bin", type=Path, default=Path(sys.executable).parent, help="the tasks' python and other tools"
    )
    add("--allow-network", action="store_true", help="let commands reach more than loopback")
    options = vars(parser.parse_args())
    if not os.environ.get("TRIAL"):
        parser.error("set TRIAL to the folder that holds the tasks")
    options.pop("run")(Path(os.environ["TRIAL"]).resolve(), **options)


if __name__ == "__main__":
    main()
