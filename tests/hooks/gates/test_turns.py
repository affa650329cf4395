"""The gates that go by what a session has done."""

import pytest

RENAME = {"description": "Rename LIMIT to CAP", "prompt": "Everywhere.", "novel": 1}


def work_that_each_gate_would_act_on(agent):
    """Return the reply at the end of the turn."""
    (agent.project / "late-fees.md").write_text("# Late fees\n")
    assert agent.prompt("Change the late fees.") == ""
    assert [agent.failed("pytest"), agent.failed("pytest")] == ["", ""]
    agent.touch("fees.py")
    assert agent.wants("pytest") == agent.send("SessionStart", source="compact") == {}
    assert agent.send("PreToolUse", tool_name="Agent", tool_input=RENAME) == {}
    return agent.stop()


def test_by_default_they_are_off(agent):
    assert work_that_each_gate_would_act_on(agent) == {}


def test_observing_they_only_say_what_they_would_have_done(agent):
    gates = ("delegation", "failure", "finish", "compaction", "notes", "focus")
    agent.configure(**dict.fromkeys(gates, "observe"))
    assert work_that_each_gate_would_act_on(agent) == {
        "systemMessage": "scrimp would have named project notes, advised on a repeated error, "
        "asked for focused tests first, kept the working set, given a sub-task to a cheaper agent, "
        "sent the agent back to the tests"
    }
    assert not list(agent.home.glob("judge/*.address"))


def test_the_line_can_be_turned_off(agent):
    agent.configure("line = false\n")
    assert agent.wants("rm -rf ~") and agent.stop() == {}


def test_a_mechanical_sub_task_changes_only_its_agent(agent):
    def reply(**more):
        return agent.send("PreToolUse", tool_name="Agent", tool_input=RENAME | more)

    agent.configure(delegation="apply")
    assert reply() == {"hookEventName": "PreToolUse", "updatedInput": RENAME | {"model": "haiku"}}
    assert reply(model="opus") == reply(subagent_type="Explore") == {}
    assert reply(description="Debug why the rename fails") == {}
    tasks = [{"task": "Fix the typos"}, {"task": "Design a cache"}]
    changed = agent.send_as_omp("tool_call", tool="task", arguments={"tasks": tasks})["arguments"]
    assert changed == {"tasks": [tasks[0] | {"agent": "sonic"}, tasks[1]]}


def test_one_error_gets_advice_the_second_time_and_more_effort_the_third(agent):
    agent.configure(failure="apply")
    said = [agent.failed("cat a", f"Exit code 1\nNo such file, after {n}.5s") for n in range(4)]
    assert (said[0], said[3]) == ("", "")
    assert "search for the path" in said[1] and "third time" in said[2]
    assert "a higher effort may help" in agent.stop()["systemMessage"]


def test_errors_are_counted_apart_by_text_agent_and_turn(agent):
    agent.configure(failure="apply")
    assert not (agent.failed("grep a", "Exit code 1") or agent.failed("grep b", "Exit code 1"))
    assert not agent.failed("grep a", "Exit code 1", agent_id="helper")
    agent.prompt()
    assert not agent.failed("grep a", "Exit code 1")
    assert agent.failed("grep a", "Exit code 1")


def test_untested_edits_send_the_agent_back_once_a_turn(agent):
    agent.configure(finish="apply")
    agent.ran("pytest")
    agent.touch("fees.py")
    held = agent.stop()
    assert held["decision"] == "block" and "`fees.py`" in held["reason"] and "systemMessage" not in held
    assert agent.stop() == {"systemMessage": "scrimp has sent the agent back to the tests"}
    agent.prompt()
    assert agent.stop() == {}  # this turn edited nothing
    agent.touch("fees.py")
    agent.ran("pytest | tail -1", "2 failed, 1 passed")
    assert "`pytest | tail -1`, failed" in agent.stop()["reason"]


@pytest.mark.parametrize(
    ("steps", "ending", "reason"),
    [
        (["fees.py"], {}, "no_tests_known"),
        (["pytest", "README.md"], {}, "no_edits"),
        (["fees.py", "pytest"], {}, "tests_passed"),
        (["pytest", "fees.py"], {"words": "Shall I test it?\n"}, "asks_the_user"),
        (["pytest", "fees.py"], {"stop_hook_active": True}, "continued_already"),
    ],
)
def test_a_turn_may_end(agent, steps, ending, reason):
    agent.configure(finish="apply")
    for step in steps:
        (agent.touch if "." in step else agent.ran)(step)
    assert agent.stop(**ending) == {}
    assert agent.recorded("finish").reason == reason


def test_the_full_suite_is_held_back_once_a_turn_after_an_unconfirmed_fix(agent):
    agent.configure(focus="apply")
    agent.touch("fees.py")
    assert agent.wants("pytest") == {}
    agent.failed("pytest")
    agent.touch("fees.py")
    assert agent.wants("pytest tests/test_fees.py") == {}
    assert (
        agent.send_as_omp("tool_call", tool="bash", arguments={"command": "pytest"}) == {}
    )  # another session
    assert agent.wants("pytest")["permissionDecision"] == "deny"
    assert agent.wants("pytest") == {}
    agent.prompt()
    assert agent.wants("pytest")["permissionDecision"] == "deny"


def test_a_compaction_keeps_the_edited_file_and_the_state_of_the_tests(agent):
    agent.configure(compaction="apply")
    assert agent.send("SessionStart", source="compact") == {}
    agent.failed("go test ./...")
    agent.touch("fees.go")
    for number in range(6):
        agent.touch(f"read{number}.go", "Read")
    assert agent.send("SessionStart", source="resume") == {}
    kept = agent.send("SessionStart", source="compact")["additionalContext"]
    assert "use: `fees.go`, `read5.go`" in kept and "read0" not in kept and "`go test ./...`, failed" in kept


def test_a_note_is_named_once_and_never_pasted(agent, tmp_path_factory):
    agent.configure(notes="apply")
    (agent.project / "docs/deep").mkdir(parents=True)
    (agent.project / "docs/deep/a`\t.md").write_bytes(b"\xef\xbb\xbf\r\n# Late fees\r\ncanary \xff")
    for name in ("docs/shipping.md", "CLAUDE.md"):
        (agent.project / name).write_text("# Shipping parcels\n")
    (outside := tmp_path_factory.mktemp("outside") / "late-fees.md").write_text("# Late fees\n")
    (agent.project / "docs/late-fees.md").symlink_to(outside)

    assert agent.prompt("What is the time?") == ""
    assert agent.prompt("Change the late fees.").endswith("request: `docs/deep/a'?.md`.")
    assert agent.prompt("Change the late fees.") == ""
    assert agent.prompt("Shipping parcels is slow.").endswith("request: `docs/shipping.md`.")
