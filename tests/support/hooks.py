"""A real daemon, and the shim as a host would run it."""

import itertools
import json
import re
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

from scrimp.daemon.lifecycle import shim_command
from scrimp.daemon.proxy import running_proxy, stop_proxy
from scrimp.store import open_store
from support.command import SCRIMP, clean_environment

TRANSCRIPT = Path(__file__).with_name("transcript.jsonl")  # of a session that has the expand tool
_NUMBERS = itertools.count()
_BODY = "".join(f"    amount = amount * tariffs[{n}] + surcharge(amount, band={n})\n" for n in range(30))
SOURCE = "".join(f"def fee_{n}(amount):\n{_BODY}    return amount + {n}\n\n\n" for n in range(8))


def passing(count=300, name="tier"):
    return (
        "".join(f"tests/test_rates.py::test_{name}_{n} PASSED\n" for n in range(count)) + f"{count} passed\n"
    )


def fresh_id():
    return f"id{next(_NUMBERS)}"


def ref_in(text):
    return re.search(r"r\d{15}", text)[0]


def shim(home, event, host="claude", *words, env=None):
    """The reply, or None. Whatever happens, a host must see a clean exit."""
    sent = event if isinstance(event, bytes) else json.dumps(event).encode()
    environment = clean_environment(SCRIMP_PORT="0", **(env or {}))
    done = subprocess.run(
        [*shim_command(host, home), *words],
        input=sent,
        env=environment,
        capture_output=True,
        check=True,
        timeout=60,
    )
    return json.loads(done.stdout) if done.stdout else None


def claude_event(tool, arguments, response, **more):
    ids = {"session_id": fresh_id(), "tool_use_id": fresh_id(), "model": "claude-sonnet-4-5"}
    event = {"hook_event_name": "PostToolUse", "tool_name": tool, "tool_input": arguments}
    ids["transcript_path"] = str(TRANSCRIPT)
    return event | ids | {"tool_response": response} | more


def bash_event(stdout, command="pytest -v", stderr="", **more):
    return claude_event(
        "Bash", {"command": command}, {"stdout": stdout, "stderr": stderr, "novel": 1}, **more
    )


def read_event(content, first_line=1, path="/p/fees.py", **more):
    file = {"filePath": path, "content": content, "startLine": first_line}
    return claude_event("Read", {"file_path": path}, {"type": "text", "file": file}, **more)


def replaced(home, event, **how):
    reply = shim(home, event, **how)
    return reply and reply["hookSpecificOutput"]["updatedToolOutput"]


def last_decision(home):
    with closing(open_store(home)) as store:
        return store.decisions.newest("local", 1)[0]


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def daemon(home, *options, env=None):
    """Its upstream is a closed port on loopback, unless `options` name another."""
    command = [
        *SCRIMP,
        "up",
        "--port",
        "0",
        "--home",
        str(home),
        "--upstream",
        "http://127.0.0.1:1",
        *options,
    ]
    with subprocess.Popen(command, env=clean_environment(**(env or {}))) as process:
        try:
            until(lambda: running_proxy(home) or process.poll() is not None)
            assert process.poll() is None, "the daemon did not start"
            yield process
        finally:
            process.terminate()


def stop_any(home):
    stop_proxy(home)
