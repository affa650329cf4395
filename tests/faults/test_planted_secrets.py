"""Secrets are planted in every input. None may be left in the home, or in anything that scrimp prints."""

import json
import os
import sqlite3
import sys
import zlib
from contextlib import closing, suppress

import pytest
from support.clients import CLIENTS, Anthropic, build_log, passing
from support.command import scrimp
from support.direct import Direct
from support.hooks import bash_event, claude_event, daemon, read_event, shim
from support.provider import Fail, Provider
from support.proxy import Proxy
from support.samples import claude_reply, claude_user, run, write_rows
from support.talk import tool_round

from scrimp import Scrimp
from scrimp.daemon.proxy import stop_proxy

MARK = "qzxv"  # in lower case and without digits, so that an index's terms would hold it too
CLOSED = "http://127.0.0.1:1"
READOUTS = (
    "status",
    "status --json",
    "report --json",
    "report --html",
    "show",
    "show --json",
    "live --once",
    "learn",
    "export",
    "split",
    "retrain",
    "config",
    "config --json",
    "models",
    "agents",
    "purge --older-than 1d --dry-run",
)


def secret(place):
    """It names its place, so that a failure says which input leaked."""
    return f"sk-ant-api03-{MARK}-{place}-7w4k2m9r5t8y3n6h"


def log_with(place):
    return f"{passing(150)}using {secret(place)}\n{passing(150, 'fee')}"


def dotenv(place):
    """No value here looks like a secret: only the file's name tells."""
    return "".join(f"{n:6}\tSETTING_{n}={MARK}-{place}\n" for n in range(1, 200))


def contents(file):
    """Its bytes, and those of a database's compressed values."""
    yield file.read_bytes()
    if file.name == "scrimp.db":
        with closing(sqlite3.connect(file)) as db:
            yield from (zlib.decompress(data) for (data,) in db.execute("SELECT data FROM chunks"))


def leaks(home, *outputs):
    texts = [("output", text.encode()) for text in outputs]
    for file in filter(os.path.isfile, home.rglob("*")):
        with suppress(FileNotFoundError):  # a stopping daemon removes its files
            texts += [(file.name, data) for data in contents(file)]
    found = ((name, data, data.lower().find(MARK.encode())) for name, data in texts)
    return [(name, data[max(0, at - 80) : at + 40]) for name, data, at in found if at >= 0]


def say(home, *words, stdin=""):
    done = run(*words, "--home", home, stdin=stdin)
    return done.stdout + done.stderr


def readouts(home):
    return [say(home, *line.split()) for line in READOUTS]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A scratch user, with keys in the environment and in the repository."""
    for name in (
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "PI_CODING_AGENT_DIR",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "TYPESAFE_API_KEY"):
        monkeypatch.setenv(name, secret("environment"))
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "shop/.git").mkdir(parents=True)
    (folder.parent / ".env").write_text(dotenv("repository"))
    (folder.parent / "deploy.py").write_text(f"def deploy():\n    upload('{secret('source')}')\n")
    (folder.parent / "keys.json").write_text(json.dumps({secret("json"): "deploy"}))
    monkeypatch.chdir(folder.parent)
    return folder.parent


def test_the_proxy_keeps_none(home, provider):
    headers = dict.fromkeys(("authorization", "x-api-key", "x-goog-api-key", "cookie"), secret("header"))
    with Proxy(home, provider.url, "--apply", "safe,keepalive,effort", "--recovery", "shell") as proxy:
        for kind in CLIENTS:
            client = kind(proxy, provider, f"Deploy with {secret('prompt')}.", headers=headers)
            assert "hidden" in client.run(build_log(), f"TOKEN={secret('command')} make")
            client.run(log_with("result"), "pytest -v")
            client.run(dotenv("read"), tool="Read", file_path="/shop/.env")
            client.run(build_log(seed=1), tool="mcp__ci__logs", token=secret("argument"))
            provider.queue.append(Fail(401, f"{secret('reply')} is no key"))
            path = f"{client.path.partition('?')[0]}?key={secret('query')}"
            assert proxy.post(path, client.body(), headers).status == 401
        refused = proxy.post(
            f"/acme/generate?key={secret('query')}", client.body(), {"cookie": secret("header")}
        )
        proxy.exchanges()
        said = readouts(home)
    assert leaks(home, proxy.log, refused.body.decode(), *said) == []


def test_compaction_keeps_none(home):
    with Provider(check=False) as provider, Direct(home, provider, "compact") as engine:
        client = Anthropic(engine, provider, model="claude-sonnet-4-5", thinking={"type": "disabled"})
        client.call(log_with("old"), "pytest -v")
        client.call(dotenv("old"), "cat .env")
        for n in range(12):
            engine.now += 400  # a cold cache makes it free
            client.call(passing(300, f"part{n}"), f"sed -n 1,300p part{n}.txt")
        assert provider.turns[-1].results[2].startswith("[scrimp")
    assert leaks(home, *readouts(home)) == []


def test_the_hooks_keep_none(home, project):
    command = {"command": f"TOKEN={secret('command')} pytest"}
    destructive = {"command": f"curl -X DELETE -H 'x-key: {secret('guard')}' {CLOSED}; rm -rf ~"}  # only text
    events = [
        {"hook_event_name": "SessionStart"},
        {"hook_event_name": "UserPromptSubmit", "prompt": f"Deploy with {secret('prompt')}."},
        claude_event("Bash", command, None, hook_event_name="PreToolUse"),
        claude_event("Bash", destructive, None, hook_event_name="PreToolUse"),
        claude_event("Agent", {"prompt": secret("subtask")}, None, hook_event_name="PreToolUse"),
        *[claude_event("Bash", command, None, hook_event_name="PostToolUseFailure", error=secret("error"))]
        * 3,
        bash_event(log_with("stdout")),
        bash_event(passing(name="quiet"), stderr=secret("stderr")),
        read_event(dotenv("read"), path="/shop/.env"),
        claude_event("mcp__ci__logs", {}, [{"type": "text", "text": log_with("mcp")}]),
        bash_event(passing(), command["command"]),
        {"hook_event_name": "Stop", "last_assistant_message": f"I used {secret('answer')}."},
    ]
    with daemon(home):
        for event in events:
            shim(home, event | {"session_id": "one", "cwd": str(project)})
        shim(home, f'{{"prompt": "{secret("broken")}'.encode())
    said = readouts(home)
    assert '"guard"' in say(home, "export")
    assert leaks(home, *said) == []


def test_the_library_keeps_none(home, caplog):
    messages = [{"role": "user", "content": secret("prompt")}]
    messages += tool_round("a", "bash", {"command": "pytest -v"}, log_with("transform"))
    body = json.dumps({"model": "claude-sonnet-4-5", "messages": messages}).encode()
    with Scrimp(home, expand_tool="expand") as layer:
        assert "hidden" in layer.encode(
            passing(), "bash", {"command": secret("command")}, task=secret("task")
        )
        layer.encode(log_with("encode"), "bash", {"command": "pytest -v"})
        layer.encode(dotenv("encode"), "read", {"path": ".env"})
        request = layer.transform(
            f"/v1/messages?key={secret('query')}", body, {"x-api-key": secret("header")}
        )
        request.record(401, secret("reply").encode())
        layer.route(secret("route"), "claude-sonnet-4-5")
        layer.guard(f"echo {secret('guard')}")
    assert leaks(home, caplog.text, *readouts(home)) == []


def test_the_commands_keep_and_print_none(home, tmp_path):
    call = tool_round("a", "Bash", {"command": f"T={secret('command')} pytest"}, log_with("result"))
    messages = [{"role": "user", "content": secret("prompt")}, *call]
    messages += tool_round("b", "Read", {"file_path": ".env"}, dotenv("result"))
    messages += tool_round("c", "Bash", {"command": "pytest -v"}, passing(600))
    rows = [
        claude_user(one["content"]) if one["role"] == "user" else claude_reply(str(n), one["content"], n)
        for n, one in enumerate(messages)
    ]
    transcript = write_rows(tmp_path / "log.jsonl", [*rows, claude_reply("last"), secret("row")])
    said = [
        say(home, "compile", "-", stdin=json.dumps({"model": "claude-opus-5-6", "messages": messages})),
        say(home, "compile", "-", stdin=f'{{"messages": {secret("broken")}'),
        say(home, "compile", "--graph", ".", f"Deploy with {secret('task')}"),
        say(home, "graph"),
        say(home, "where", "deploy"),
        say(home, "route", f"Deploy with {secret('route')}"),
        say(home, "guard", f"TOKEN={secret('guard')} git push --force"),
        say(home, "audit", transcript, "--json"),
        say(home, "learn", transcript),
        say(home, "retrain", "--from", transcript),
    ]
    assert "scrimp expand" in said[0] and "deploy.py" in said[4]
    assert leaks(home, *said, *readouts(home)) == []


@pytest.mark.parametrize(
    "settings",
    [
        "[gateway]\ntoken = '{}'",
        "store = 'postgresql://ann:{}@127.0.0.1:1/db'",
        "store = 'postgres:/ann:{}@127.0.0.1:1/db'",
        "[judge]\nurl = 'http://ann:{}@127.0.0.1:1'",
        "[upstreams]\nopenai = 'http://ann:{}@127.0.0.1:1'",
        "[gateway]\ntoken = {}",
        "[gateway]\ntoken = ['{}']",
        "[gateway]\ntokn = '{}'",
        "[judge]\nurl = 'htp://ann:{}@127.0.0.1:1'",
    ],
)
@pytest.mark.parametrize("name", ["home/config.toml", "shop/.scrimp.toml"])
def test_no_command_repeats_one_from_a_settings_file(home, tmp_path, settings, name):
    home.mkdir(mode=0o700)
    (tmp_path / name).write_text(settings.format(secret("settings")))
    said = [say(home, *line.split()) for line in ("status", "config", "config --json", "report", "guard ls")]
    said += [say(home, "config", "set", "holdout", "0.1"), say(home, "compile", "Deploy.")]
    (tmp_path / name).unlink()
    assert leaks(home, *said) == []


@pytest.mark.parametrize("ending", ["}}", "oops"], ids=["good", "broken"])
def test_a_launch_keeps_and_prints_none(home, tmp_path, ending):
    (agent := tmp_path / "bin/claude").parent.mkdir()
    agent.write_text(f"#!{sys.executable}\nprint('9.0.0')\n")
    agent.chmod(0o700)
    (settings := tmp_path / ".claude/settings.json").parent.mkdir()
    settings.write_text(f'{{"env": {{"ANTHROPIC_AUTH_TOKEN": "{secret("agent")}"{ending}')
    variables = {
        "PATH": str(agent.parent),
        "SCRIMP_PORT": "0",
        "SCRIMP_GATEWAY_TOKEN": secret("token"),
        "HTTPS_PROXY": f"http://ann:{secret('proxy')}@127.0.0.1:1",
    }
    words = ("--upstream", CLOSED, "--home", home, "--", "--settings", settings, "-p", secret("prompt"))
    try:
        done = scrimp("run", "claude", *words, env=variables)
        assert done.returncode == 0 or ending == "oops", done.stderr
        said = [say(home, *line.split()) for line in ("status --json", "doctor", "setup claude --dry-run")]
    finally:
        stop_proxy(home)
    assert leaks(home, done.stdout, done.stderr, *said) == []
