"""A canary key and a canary prompt pass through every kind of request, good and bad."""

import json
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from faults.forked import Forked
from support.clients import CLIENTS, build_log
from support.command import clean_environment
from support.provider import Fail, Provider
from support.samples import claude_reply, claude_user, run, write_rows
from support.talk import write_project

from scrimp.store.store import Store

KEY, PROMPT = "sk-CANARYKEY", "CANARYPROMPT"
HEADERS = {"authorization": f"Bearer {KEY}", "x-api-key": KEY, "x-goog-api-key": KEY, "cookie": KEY}
NOT_HTTP = (
    f"POST /v1/messages?key={KEY} HTTP/9\r\n\r\n",
    f"GET /v1beta/models?key={KEY}&{'x' * 70_000} HTTP/1.1\r\n\r\n",
    f"GET / HTTP/1.1\r\nx-api-key : {KEY}\r\n\r\n",
    f"GET / HTTP/1.1\r\nx-api-key: {KEY}\x01\r\n\r\n",
    f"POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n{PROMPT}\r\n",
)
READOUTS = (
    ("report",),
    ("report", "--json"),
    ("status",),
    ("show", "--json"),
    ("export",),
    ("learn",),
    ("purge", "--older-than", "1d", "--dry-run"),
)


def exercise(proxy, provider):
    """Returns the errors that the proxy itself worded."""
    for kind in CLIENTS:
        client = kind(proxy, provider, f"Mend {PROMPT}.", headers=HEADERS)
        client.run(build_log(), f"make {PROMPT}")
        provider.queue.append(Fail(401, f"{KEY} is no key, and {PROMPT} no prompt"))
        path = f"{client.path.partition('?')[0]}?key={KEY}"
        assert proxy.post(path, client.body(), HEADERS).status == 401
        assert proxy.post(path, client.encode()[:-9], HEADERS).status == 400
    for text in NOT_HTTP:
        with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as connection:
            connection.sendall(text.encode())
            assert b" 400 " in connection.recv(100)
    refused = [
        proxy.post(f"/run/unknown{path}", client.body(), HEADERS),
        proxy.post(path, client.body(), HEADERS | {"origin": f"https://{KEY}.example"}),
        proxy.post(path, None, HEADERS | {"content-length": str(2**30)}),
    ]
    assert [answer.status for answer in refused] == [404, 403, 413]
    proxy.exchanges()
    return b"".join(answer.body for answer in refused).decode()


def stored(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def used(nursery, tmp_path_factory):
    home, options = (
        tmp_path_factory.mktemp("private") / "home",
        ("--apply", "safe,keepalive", "--recovery", "shell"),
    )
    with Provider(check=False) as provider, Forked(nursery, home, provider.url, *options) as proxy:
        yield proxy, exercise(proxy, provider)


def test_no_canary_is_in_a_log_an_error_or_a_stored_file(used):
    proxy, errors = used
    assert "reported by aiohttp" in proxy.log
    assert "CANARY" not in proxy.log + errors
    assert b"CANARY" not in stored(proxy.home)


@pytest.mark.parametrize("command", READOUTS, ids=" ".join)
def test_no_canary_is_in_a_readout(used, command):
    done = run(*command, "--home", used[0].home)
    assert done.returncode == 0, done.stderr
    assert done.stdout
    assert "CANARY" not in done.stdout + done.stderr


def test_stored_bodies_hold_the_prompt_and_never_the_key(proxy_for, provider, home):
    proxy = proxy_for("--store-bodies")
    exercise(proxy, provider)
    provider.requests.clear()
    with closing(Store(home)) as store:
        bodies = [store.bodies.get("local", exchange.id) for exchange in proxy.exchanges()]
    kept = b"".join(part for body in bodies if body for part in body)
    assert PROMPT.encode() in kept
    assert KEY.encode() not in kept + stored(home)


_COMMANDS = """
import json, os, sys
from click.testing import CliRunner
from scrimp.cli.app import main
os.umask(0)
for command in json.loads(sys.argv[1]):
    done = CliRunner().invoke(main, command, input='{"command": "ls"}', catch_exceptions=False)
    assert done.exit_code == 0, (command, done.output)
"""


@pytest.fixture(scope="module")
def connections(used, tmp_path_factory):
    """Every address that the offline commands reach for, from Python or from a library's own code."""
    folder, home = tmp_path_factory.mktemp("commands"), used[0].home
    project = write_project(folder / "project")
    commands = [
        *READOUTS,
        ("pause",),
        ("config", "set", "holdout", "0.1"),
        ("graph", project),
        ("where", "--path", project, "refund"),
        ("compile", "Mend the refund."),
        ("route", "Mend the refund."),
        ("guard", "--json", "-"),
        ("audit", write_rows(folder / "log.jsonl", [claude_user("Hello."), claude_reply("a")])),
        ("pricing", "show", "gpt-5"),
        ("models",),
        ("agents",),
        ("retrain",),
    ]
    listed = json.dumps([[*command, "--home", home] for command in commands], default=str)
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        folder / "trace",
    ]
    if not shutil.which("strace"):
        assert not os.environ.get("REQUIRE_SERVERS")
        pytest.skip("needs strace")
    program = [*trace, sys.executable, "-c", _COMMANDS, listed]
    subprocess.run(
        program,
        cwd=project,
        env=clean_environment(HOME=str(folder), TYPESAFE_API_KEY=""),
        check=True,
        timeout=120,
    )
    return set(re.findall(r"sin6?_port=htons\((\d+)\), [^\"]*\"([^\"]+)", (folder / "trace").read_text()))


def test_no_offline_command_connects_but_to_the_homes_own_proxy(used, connections):
    assert connections == {(str(used[0].port), "127.0.0.1")}


def test_all_state_is_the_users_alone_whatever_the_umask(used, connections):
    home = used[0].home
    modes = {
        str(path.relative_to(home)): stat.S_IMODE(path.stat().st_mode) for path in (home, *home.rglob("*"))
    }
    assert modes.keys() >= {"scrimp.db-wal", "hook.sock", "paused", "config.toml", "graphs", "audit.cache"}
    assert {name: oct(mode) for name, mode in modes.items() if mode & 0o077} == {}
