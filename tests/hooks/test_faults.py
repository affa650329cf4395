"""Whatever goes wrong, the host keeps the original result."""

import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing

import pytest
from support.clients import passing
from support.command import scrimp
from support.hooks import bash_event, daemon, last_decision, replaced, shim
from support.waiting import until

from scrimp.core.hooks import HookReply
from scrimp.daemon.lifecycle import shim_command
from scrimp.daemon.proxy import running_proxy, stop_proxy
from scrimp.hooks.dispatch import HookDispatcher
from scrimp.hooks.serve import MAX_EVENT_BYTES


@pytest.mark.parametrize("host", ["claude", "omp"])
def test_a_malformed_event_gets_no_reply(home, host):
    shapes = [b"", b"\xff{", b"[]", b"{}", b"[" * 100_000, b'{"hook_event_name": "Novel", "kind": 3}']
    for sent in (*shapes, bash_event(None) | {"tool_input": 4, "tool_response": [7]}):
        assert shim(home, sent, host) is None
    assert replaced(home, bash_event(passing()))


def test_an_event_past_the_limit_gets_no_reply(home):
    assert shim(home, bash_event(passing(), padding="x" * MAX_EVENT_BYTES)) is None


def test_a_killed_daemon_gives_the_original_and_is_started_again(tmp_path):
    event = bash_event(passing())
    with daemon(tmp_path) as process:
        shown = replaced(tmp_path, event)
        process.kill()
    try:
        assert shim(tmp_path, bash_event(passing())) is None
        until(lambda: running_proxy(tmp_path))
        assert replaced(tmp_path, event) == shown is not None
        assert "starting it" in (tmp_path / "hook.log").read_text()
    finally:
        stop_proxy(tmp_path)


def test_the_hook_command_waits_for_a_daemon_in_a_new_home(tmp_path):
    home, sent = tmp_path / "new", json.dumps(bash_event(passing()))
    try:
        done = scrimp("hook", "claude", "--home", home, stdin=sent, env={"SCRIMP_PORT": "0"})
        assert "[scrimp: " in done.stdout
        assert not any(path.stat().st_mode & 0o077 for path in (home, *home.rglob("*")))
    finally:
        stop_proxy(home)


def test_a_daemon_that_cannot_start_says_why_in_the_log(tmp_path):
    (tmp_path / "config.toml").write_text("port = \n")
    assert shim(tmp_path, bash_event(passing()), "claude", "wait") is None
    assert "config.toml" in (tmp_path / "hook.log").read_text()


def test_a_missed_deadline_gives_the_original_and_books_no_saving(tmp_path):
    with daemon(tmp_path) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            assert shim(tmp_path, bash_event(passing())) is None
        finally:
            process.send_signal(signal.SIGCONT)
        until(lambda: json.loads(scrimp("report", "--json", "--home", tmp_path).stdout)["hooks"])
    decision = last_decision(tmp_path)
    assert (decision.outcome, decision.reason, decision.expected_usd) == ("fell_back", "deadline", None)
    assert "timed out" in (tmp_path / "hook.log").read_text()


def test_half_a_reply_is_never_printed(tmp_path):
    (tmp_path / "hook.started").touch()  # so that no daemon is started
    with closing(socket.socket(socket.AF_UNIX)) as listener, ThreadPoolExecutor() as pool:
        with chdir(tmp_path):
            listener.bind("hook.sock")
        listener.listen()
        reply = pool.submit(shim, tmp_path, b"{}")
        with listener.accept()[0] as connection, connection.makefile("rb") as sent:
            sent.read()
            connection.sendall(b'{"shown": "half"}')
        assert reply.result() is None


def test_an_original_that_cannot_be_kept_is_shown_whole(tmp_path):
    (tmp_path / "originals").write_text("in the way")
    with daemon(tmp_path):
        assert shim(tmp_path, bash_event(passing())) is None


def test_a_damaged_store_gives_the_original_and_stays_as_it_is(tmp_path):
    (tmp_path / "originals").mkdir()
    (tmp_path / "scrimp.db").write_bytes(b"rubbish" * 1000)
    with daemon(tmp_path):
        assert shim(tmp_path, bash_event(passing())) is None
    assert (tmp_path / "scrimp.db").read_bytes() == b"rubbish" * 1000


def test_the_shim_imports_next_to_nothing(home):
    harmless = json.dumps(
        {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}
    )

    def imported(*words):
        command = [sys.executable, "-X", "importtime", "-S", "-E", *words]
        said = subprocess.run(command, input=harmless, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in said.splitlines()}

    assert imported(*shim_command("claude", home)[3:]) - imported("-c", "pass") <= {"_socket", "time"}


def test_replies_are_joined_in_claude_codes_terms_and_a_crashing_handler_costs_only_its_own(tmp_path, caplog):
    def crash(occasion):
        raise ValueError(occasion.event.arguments)

    def answer(name, kind, *replies):
        dispatcher = HookDispatcher(
            tmp_path, {kind: [crash, *(lambda _, reply=reply: reply for reply in replies)]}
        )
        event = {"hook_event_name": name, "tool_input": {"command": "canary"}}
        return json.loads(dispatcher.answer(f"claude {time.time() + 2}\n{json.dumps(event)}".encode()))

    assert answer("PreToolUse", "tool_call", HookReply(ask="Sure?", context="a"), HookReply(context="b")) == {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "additionalContext": "a\nb",
            "permissionDecision": "ask",
            "permissionDecisionReason": "Sure?",
        }
    }
    stopped = answer("Stop", "stop", HookReply(block="Test first.", notice="Held."))
    assert stopped == {"decision": "block", "reason": "Test first.", "systemMessage": "Held."}
    assert "ValueError" in caplog.text and "canary" not in caplog.text
