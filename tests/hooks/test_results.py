"""What a host gets back for a tool's result."""

import json
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.clients import passing
from support.command import scrimp
from support.hooks import (
    SOURCE,
    bash_event,
    claude_event,
    daemon,
    fresh_id,
    last_decision,
    read_event,
    replaced,
    shim,
)
from support.proxy import ref_in

from scrimp.store.vault import Vault


def neutral(text, command="pytest -v", **more):
    ids = {"session": fresh_id(), "call_id": fresh_id(), "expand_tool": "expand"}
    return (
        {"kind": "tool_result", "tool": "bash", "arguments": {"command": command}, "text": text} | ids | more
    )


def test_a_log_is_shortened_recorded_and_expands_exactly(home):
    log = passing() + "caf\u00e9 \ud83d\r\n"
    response = replaced(home, bash_event(log, stderr="a warning"))

    assert response["stdout"].startswith("[scrimp: ") and "mcp__scrimp__expand" in response["stdout"]
    assert "300 passed" in response["stdout"] and len(response["stdout"]) < len(log) / 4
    assert (response["stderr"], response["novel"]) == ("a warning", 1)
    expanded = scrimp("expand", ref_in(response["stdout"]), "--home", home, text=False).stdout
    assert expanded == log.encode("utf-8", "surrogatepass")
    decision = last_decision(home)
    assert (decision.agent, decision.outcome, decision.exchange) == ("claude", "applied", "")


def test_savings_reach_the_report_and_leave_its_totals_alone(tmp_path):
    with daemon(tmp_path):
        replaced(tmp_path, bash_event(passing()))
    report = json.loads(scrimp("report", "--json", "--home", tmp_path).stdout)
    [applied] = [row for row in report["hooks"] if row["outcome"] == "applied"]
    assert applied["expected_usd"] > 0
    assert not any(report["totals"].values())


@pytest.fixture
def deep(home):
    (home / "config.toml").write_text('apply = ["safe", "deep"]')


def test_by_default_a_source_file_is_left_alone(home):
    assert shim(home, read_event(SOURCE)) is None


@pytest.mark.usefixtures("deep")
@pytest.mark.parametrize("seed", range(12))
def test_claude_codes_own_numbering_of_a_read_stays_true(home, seed):
    draw = random.Random(seed)
    odd = ["", "12\tlooks numbered", "# form\x0cfeed \u2028 and \x85", "# 7", "\t", "# ends in a return\r"]
    lines = SOURCE.split("\n")[: -draw.randrange(1, 4)]
    for _ in range(seed):
        lines.insert(draw.choice([0, len(lines)]), draw.choice(odd))
    file = replaced(home, read_event("\n".join(lines)))["file"]

    header, *shown = file["content"].split("\n")
    assert (file["startLine"], len(shown)) == (0, len(lines)) and header.startswith("[scrimp: ")
    hidden = set()
    for number, line in enumerate(shown, 1):
        if span := re.fullmatch(r"\[… .*:(\d+)-(\d+)\)\]", line):
            first, last = map(int, span.groups())
            assert first == number
            hidden |= set(range(first, last + 1))
        else:
            assert line == ("" if number in hidden else lines[number - 1])
    assert len(hidden) > 100


def test_a_read_from_the_middle_of_a_file_is_left_alone(home):
    assert replaced(home, read_event(passing(), path="/p/run.log"))
    assert shim(home, read_event(passing(), first_line=40, path="/p/run.log")) is None


@pytest.mark.usefixtures("deep")
def test_the_prompt_says_which_definition_to_keep(home):
    session = fresh_id()
    shim(
        home, {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": "Fix fee_3, canary-x"}
    )
    source = SOURCE + SOURCE.replace("fee_", "tax_")  # large enough for an outline to pay
    content = replaced(home, read_event(source, session_id=session))["file"]["content"]
    assert "return amount + 3" in content and "return amount + 2" not in content
    assert not any(b"canary-x" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_no_form_points_at_earlier_text(home):
    session, text = (
        fresh_id(),
        "".join(f"line {n * 7919 % 1009} of some prose, {'word ' * (n % 9)}\n" for n in range(60)),
    )
    for command in ("sed -n 1,60p notes.txt", "head -60 notes.txt"):
        assert shim(home, neutral(text, command, session=session), "omp") is None


def test_the_same_event_gets_the_same_answer_and_the_same_call_again_gets_it_all(home):
    event = bash_event(passing())
    assert replaced(home, event) == replaced(home, event) is not None
    assert replaced(home, event | {"tool_use_id": fresh_id()}) is None


def test_an_envelope_and_recovered_text_are_never_shortened(home):
    shown = replaced(home, bash_event(passing()))["stdout"]
    assert shim(home, bash_event(shown + passing())) is None
    assert last_decision(home).reason == "already_shortened"
    blocks = [{"type": "text", "text": passing()}]
    assert shim(home, claude_event("mcp__scrimp__expand", {"ref": ref_in(shown)}, blocks)) is None
    assert last_decision(home).reason == "recovery_output"


def test_under_scrimp_run_results_are_left_to_the_proxy(home):
    assert shim(home, bash_event(passing()), env={"SCRIMP_RUN": "1"}) is None


@pytest.mark.parametrize(
    ("host", "event"),
    [("claude", bash_event(passing(), agent_id="a1")), ("opencode", neutral(passing(), expand_tool=""))],
)
def test_nothing_is_withheld_from_a_model_that_may_lack_the_tool(home, host, event):
    assert shim(home, event, host) is None
    assert last_decision(home).reason == "no_recovery_route"


def test_claude_codes_transcript_must_show_the_expand_tool(home, tmp_path):
    def hides_after(*rows):
        with (tmp_path / "session.jsonl").open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        return bool(shim(home, bash_event(passing(), transcript_path=file.name)))

    def request(*tools):
        shape = {"shapeHash": " ".join(tools), "shape": {"tools": [{"name": name} for name in tools]}}
        return shape | {"type": "api-request-shape"}, shape | {"type": "api-request"}

    def change(**fields):
        return {"type": "attachment", "attachment": {"type": "deferred_tools_delta", **fields}}

    expand = "mcp__scrimp__expand"
    assert shim(home, bash_event(passing(), transcript_path=str(tmp_path / "none"))) is None
    assert not hides_after(*request("Bash"), {"type": "user", "message": expand})
    assert hides_after(*request("Bash", expand), *request())
    assert not hides_after(change(retractedTools=[{"name": expand, "cause": "denied"}]))
    assert hides_after(change(restoredNames=[expand]))
    assert not hides_after(request("Bash")[1])


def test_output_that_claude_code_saved_keeps_its_own_preview(home):
    event = bash_event(passing())
    event["tool_response"]["persistedOutputPath"] = "/p/out.txt"
    assert shim(home, event) is None


def test_a_pause_and_the_settings_take_hold_at_once(home, tmp_path):
    scrimp("pause", "--home", home)
    assert shim(home, bash_event(passing())) is None and last_decision(home).outcome == "observed"
    scrimp("resume", "--home", home)
    assert shim(home, bash_event(passing(), cwd=str(tmp_path)))

    (tmp_path / ".scrimp.toml").write_text('[codec]\nexclude_commands = ["pytest"]\n')
    assert shim(home, bash_event(passing(), cwd=str(tmp_path))) is None
    assert last_decision(home).reason == "excluded"
    for settings in ('apply = ["none"]', 'recovery = "none"', "not toml"):
        (home / "config.toml").write_text(settings)
        assert shim(home, bash_event(passing())) is None


def test_parallel_calls_each_get_their_own_result(home):
    session, logs = fresh_id(), [passing(name=f"part{n}") for n in range(8)]
    events = [bash_event(log, f"pytest part{n}", session_id=session) for n, log in enumerate(logs)]
    with ThreadPoolExecutor(4) as pool:
        shown = list(pool.map(lambda event: replaced(home, event)["stdout"], events))
    assert [Vault(home).get("local", ref_in(text)) for text in shown] == logs


def test_a_failed_command_keeps_its_failure_and_its_status(home):
    text = passing() + "FAILED tests/test_rates.py::test_cap - assert 1 == 2\n\nCommand exited with code 2"
    reply = shim(home, neutral(text, is_error=True), "omp")
    assert list(reply) == ["shown"]
    assert reply["shown"].endswith("test_cap - assert 1 == 2\n\nCommand exited with code 2")


@pytest.mark.parametrize(
    "pattern_and_path", ["[ .", "fee no/such/path", "absent fees.py", "tariffs fees.py no/such"]
)
def test_a_searchs_errors_and_status_stay_as_they_were(home, tmp_path, pattern_and_path):
    (tmp_path / "fees.py").write_text(SOURCE)
    command = f"grep -Hn {pattern_and_path}"
    done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True, check=False)
    ending = f"{done.stderr}Command exited with code {done.returncode}"
    reply = shim(home, neutral(done.stdout + ending, command, is_error=True), "omp") or {}
    assert bool(reply) == bool(done.stdout)
    assert reply.get("shown", done.stdout + ending).endswith(ending)


@pytest.mark.parametrize(
    "command", ["git diff > fix.patch", "ls | grep -v '^keep.png$' | xargs rm", "make 2>&1 | head -400"]
)
def test_a_command_is_never_rewritten(home, command):
    after = bash_event(passing(), command)
    assert shim(home, after | {"hook_event_name": "PreToolUse", "tool_response": None}) is None
    reply = shim(home, after) or {}
    assert set(reply.get("hookSpecificOutput", ())) <= {"hookEventName", "updatedToolOutput"}
