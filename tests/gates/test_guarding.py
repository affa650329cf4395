"""The guard as a hook. No command here is run."""

import pytest
from gates.harness import Agent
from hooks.harness import daemon, stop_any

CATASTROPHE, DOUBTFUL = "rm -rf ~", "docker compose down -v"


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


@pytest.mark.parametrize("text", ["[gates]\nguard = 'off'\n", "not toml ["])
def test_a_projects_file_cannot_turn_it_off_or_lose_the_users_rules(agent, text):
    agent.configure("[[guard.rules]]\nid = 'ship'\nmatch = 'ship'\nreason = 'ships'\n")
    (agent.project / ".scrimp.toml").write_text(text)
    assert [verdict(agent, one) for one in (CATASTROPHE, "ship")] == ["deny", "deny"]


def test_with_the_users_own_file_broken_the_built_in_rules_hold(agent):
    agent.configure(guard="aply")
    assert verdict(agent, CATASTROPHE) == "deny"


def test_a_folder_named_by_oh_my_pis_tool_is_followed(agent):
    def reply(**more):
        return agent.send_as_omp("tool_call", tool="bash", arguments={"command": "rm -rf lib64", **more})

    assert reply() == {} and "block" in reply(cwd="/")


def test_a_command_waits_for_a_dead_daemon_and_passes_if_none_can_start(tmp_path):
    agent = Agent(tmp_path / "home", tmp_path)
    try:
        assert verdict(agent, CATASTROPHE, "wait") == "deny"
    finally:
        stop_any(agent.home)
    agent.configure("port = \n")
    assert agent.wants(CATASTROPHE, "wait") == {}
    assert "left as it was" in (agent.home / "hook.log").read_text()


def test_it_needs_no_store(tmp_path):
    (tmp_path / "originals").mkdir()
    (tmp_path / "scrimp.db").write_bytes(b"rubbish" * 1000)
    with daemon(tmp_path):
        assert verdict(Agent(tmp_path, tmp_path), CATASTROPHE) == "deny"
