"""The guard as a hook. No command here is run."""

import json
import signal

import pytest
from support.gates import Agent
from support.hooks import daemon, shim
from support.waiting import until

from scrimp.daemon.proxy import running_proxy, stop_proxy
from scrimp.hooks.dispatch import FAILED, HookDispatcher
from scrimp.hooks.serve import MAX_EVENT_BYTES

CATASTROPHE, DOUBTFUL = "rm -rf ~", "docker compose down -v"
SHIP = "[[guard.rules]]\nid = 'ship'\nmatch = 'ship'\nreason = 'ships'\n"


def verdict(agent, command, *words):
    return agent.wants(command, *words).get("permissionDecision")


def test_it_blocks_asks_or_says_nothing_and_never_allows(agent):
    assert [verdict(agent, one) for one in (CATASTROPHE, DOUBTFUL)] == ["deny", "ask"]
    assert agent.wants("rm -rf build") == {}
    assert agent.stop() == {"systemMessage": "scrimp has blocked a command, questioned a command"}
    assert agent.stop() == {}


def test_its_record_does_not_hold_the_command(agent):
    agent.wants(f"{CATASTROPHE} # canary")
    decision = agent.recorded("guard")
    assert (decision.choice, decision.outcome, decision.agent) == ("block", "applied", "claude")
    assert "canary" not in repr(decision)


@pytest.mark.parametrize(
    ("mode", "line"), [("observe", "scrimp would have blocked a command"), ("off", None)]
)
def test_unapplied_it_stops_nothing(agent, mode, line):
    agent.configure(guard=mode)
    assert agent.wants(CATASTROPHE) == {}
    assert agent.stop().get("systemMessage") == line


def test_a_pause_stops_the_other_gates_but_not_the_guard(agent):
    agent.configure(failure="apply")
    (agent.home / "paused").touch()
    assert verdict(agent, CATASTROPHE) == "deny"
    assert [agent.failed("make"), agent.failed("make")] == ["", ""]
    assert agent.recorded("failure").outcome == "observed"


@pytest.mark.parametrize(
    "text",
    ["[gates]\nguard = 'off'\n", "not toml [", "a = " + "[" * 600 + "]" * 600],
    ids=["off", "broken", "deep"],
)
def test_a_projects_file_cannot_turn_it_off_or_lose_the_users_rules(agent, text):
    agent.configure(SHIP)
    (agent.project / ".scrimp.toml").write_text(text)
    assert [verdict(agent, one) for one in (CATASTROPHE, "ship")] == ["deny", "deny"]


def test_with_the_users_own_file_broken_the_built_in_rules_hold(agent):
    agent.configure(guard="aply")
    assert verdict(agent, CATASTROPHE) == "deny"


def test_a_folder_named_by_oh_my_pis_tool_is_followed(agent):
    def reply(**more):
        return agent.send_as_omp("tool_call", tool="bash", arguments={"command": "rm -rf lib64", **more})

    assert reply() == {} and "block" in reply(cwd="/")


def test_a_command_is_checked_while_the_daemon_starts_and_if_none_can(tmp_path):
    agent = Agent(tmp_path / "home", tmp_path)
    try:
        assert verdict(agent, CATASTROPHE, "wait") == "deny"
        until(lambda: running_proxy(agent.home))
    finally:
        stop_proxy(agent.home)
    agent.configure("port = \n")
    assert [verdict(agent, one, "wait") for one in (CATASTROPHE, "ls")] == ["deny", None]
    assert "config.toml" in agent.wants("ls", "wait")["systemMessage"]
    assert "checked without the daemon" in (agent.home / "hook.log").read_text()


def test_with_a_stalled_daemon_it_goes_on_under_the_same_settings(tmp_path):
    agent = Agent(tmp_path, tmp_path)
    (tmp_path / ".scrimp.toml").write_text(SHIP)
    with daemon(tmp_path) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            assert [verdict(agent, one) for one in ("ship", "ls")] == ["deny", None]
            assert "block" in agent.send_as_omp("tool_call", tool="bash", arguments={"command": CATASTROPHE})
            agent.configure(guard="off")
            assert agent.wants(CATASTROPHE) == {}
        finally:
            process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("host", ["claude", "omp"])
def test_an_event_that_cannot_be_read_asks_unless_the_guard_is_off(agent, host):
    listed = {"command": ["rm", "-rf", "~"]}
    odd = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": listed}
    odd |= {"kind": "tool_call", "tool": "bash", "arguments": listed}
    for sent in (b'{"hook_event_name": "PreToolUse", "tool_na', b"[]", odd):
        assert '"ask"' in json.dumps(shim(agent.home, sent, host, "wait"))
    agent.configure(guard="off")
    assert shim(agent.home, b"[]", host, "wait") is None


def test_an_event_past_the_daemons_limit_is_checked(agent):
    call = {"tool_name": "Bash", "tool_input": {"command": CATASTROPHE}, "padding": "x" * MAX_EVENT_BYTES}
    assert agent.send("PreToolUse", **call)["permissionDecision"] == "deny"


def test_a_crash_in_the_daemons_guard_is_not_answered_as_a_pass(tmp_path):
    dispatcher = HookDispatcher(tmp_path, {"tool_call": [lambda _: 1 / 0]})
    assert dispatcher.answer(b'omp 0\n{"kind": "tool_call"}') == FAILED


def test_a_mistyped_setting_costs_only_itself_and_is_told_once(agent):
    agent.configure(f"colour = true\n[[guard.rules]]\nid = 'half'\n{SHIP}")
    assert verdict(agent, "ship") == "deny"
    first, second = (agent.send("UserPromptSubmit", prompt="Go.").get("systemMessage") for _ in range(2))
    assert "gates.colour" in first and second is None


@pytest.mark.parametrize("variables", [{"SCRIMP_GATES_GUARD": "off"}, {"SCRIMP_GUARD_ALLOW_RULES": "*"}])
def test_no_variable_relaxes_it(agent, variables):
    call = {"kind": "tool_call", "tool": "bash", "arguments": {"command": CATASTROPHE}}
    assert "block" in shim(agent.home, call, "omp", env=variables)


def test_it_needs_no_store(tmp_path):
    (tmp_path / "originals").mkdir()
    (tmp_path / "scrimp.db").write_bytes(b"rubbish" * 1000)
    with daemon(tmp_path):
        assert verdict(Agent(tmp_path, tmp_path), CATASTROPHE) == "deny"
