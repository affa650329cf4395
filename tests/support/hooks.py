"""A real daemon, and the shim as a host would run it."""

import itertools
import json
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from scrimp.daemon.lifecycle import shim_command
from scrimp.daemon.proxy import running_proxy
from scrimp.store import open_store
from support.command import clean_environment, scrimp
from support.proxy import Proxy
from support.waiting import until

TRANSCRIPT = Path(__file__).with_name("transcript.jsonl")  # of a session that has the expand tool
_NUMBERS = itertools.count()
_BODY = "".join(f"    amount = amount * tariffs[{n}] + surcharge(amount, band={n})\n" for n in range(30))
SOURCE = "".join(f"def fee_{n}(amount):\n{_BODY}    return amount + {n}\n\n\n" for n in range(24))
# For each agent, JavaScript that offers `command` to the client `connected`, and prints why it was refused.
REFUSALS = {
    "opencode": """
const before = (await connected({ directory: "/p" }))["tool.execute.before"];
await before({ tool: "bash" }, { args: { command } }).catch((error) => console.log(error.message));
""",
    "omp": """
const on = {};
const nothing = () => [];
const tools = { getActiveTools: nothing, registerTool: nothing, registerCommand: nothing };
connected({ on: (name, handler) => (on[name] = handler), ...tools });
console.log((await on.tool_call({ toolName: "bash", input: { command } }, { cwd: "/p" }))?.reason ?? "");
""",
}


def fresh_id():
    return f"id{next(_NUMBERS)}"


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


@contextmanager
def daemon(home, *options, env=None):
    """Its upstream is a closed port on loopback, unless `options` name another."""
    with Proxy(home, "http://127.0.0.1:1", *options, env=env) as proxy:
        until(lambda: running_proxy(home))
        yield proxy.process


class HookUser:
    """A scratch user, for `setup` and `uninstall`."""

    def __init__(self, folder):
        self.folder, self.home, self.project = folder / "user", folder / "it's $(a) home", folder / "project"
        self.settings = self.folder / ".claude/settings.json"
        self.settings.parent.mkdir(parents=True)
        (self.project / ".git").mkdir(parents=True)

    def scrimp(self, *words, status=0):
        unset = dict.fromkeys(
            ["PATH", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "PI_CODING_AGENT_DIR", "OMP_PROFILE"], ""
        )
        done = scrimp(*words, "--home", self.home, cwd=self.project, env=unset | {"HOME": str(self.folder)})
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def files(self):
        paths = (*self.folder.rglob("*"), *self.project.rglob("*"))
        return {path: (path.read_bytes(), path.stat().st_mode) for path in paths if path.is_file()}

    def hook_command(self):
        return json.loads(self.settings.read_text())["hooks"]["PostToolUse"][-1]["hooks"][0]["command"]
