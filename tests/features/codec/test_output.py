"""What commands and other tools print."""

import base64
import random
import time

import pytest
from support.clients import Anthropic, build_log
from support.direct import Direct
from support.outputs import chatter

from scrimp.codecs.fold import Fold
from scrimp.codecs.intent import intent_of
from scrimp.core.conversation import ToolCall
from scrimp.features.codec import runner

RUNNERS = {
    "pytest -v": (
        "tests/test_rates.py::test_tier[{}] PASSED [ 50%]",
        "=== FAILURES ===\n___ test_fee ___\n    def test_fee():\n>       assert fee(3) == 4\n"
        "E       assert 5 == 4\n\ntests/test_rates.py:9: AssertionError",
    ),
    "npx jest --verbose": (
        "    ✓ prices tier {} (2 ms)",
        "  ● rates \u203a adds the fee\n\n    expect(received).toBe(expected)\n\n"
        "    Expected: 4\n    Received: 5",
    ),
    "npx vitest run": (
        " ✓ src/rates{}.test.ts (3 tests) 2ms",
        "⎯⎯ Failed Tests 1 ⎯⎯\n FAIL  src/fee.test.ts > adds\nAssertionError: expected 5 to be 4\n- 4\n+ 5",
    ),
    "go test -v ./...": (
        "=== RUN   TestTier{0}\n--- PASS: TestTier{0} (0.00s)",
        "    fee_test.go:9: got 5, want 4\n--- FAIL: TestFee (0.00s)",
    ),
    "cargo test": (
        "test rates::tier_{} ... ok",
        "failures:\n\n---- fee stdout ----\nthread 'fee' panicked at src/lib.rs:9:5:\n  left: 5\n right: 4",
    ),
}


@pytest.mark.parametrize("command", RUNNERS)
def test_passes_are_folded_and_failures_and_the_exit_status_stay_whole(client, command):
    passing, failure = RUNNERS[command]
    passes = [passing.format(n) for n in range(300)]
    output = "\n".join(["Exit code 1", *passes[:150], failure, *passes[150:], "Tests: 1 failed, 300 passed"])
    seen = client.run(output, command)
    assert seen.startswith("Exit code 1\n")
    assert (failure in seen, seen.endswith("1 failed, 300 passed")) == (True, True)
    assert len(seen) < len(output) / 4


def test_every_error_line_is_lifted_from_the_middle(client):
    lines = build_log(2000).splitlines()
    errors = {n: f"ERROR unit {n} could not be signed" for n in range(100, 1900, 150)}
    seen = client.run("\n".join(errors.get(n, line) for n, line in enumerate(lines)))
    assert all(line in seen for line in errors.values())
    assert len(seen) < 4000


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in load\n    read()\n'


@pytest.mark.parametrize(
    "failure",
    [
        f"{TRACEBACK}EOFError: Ran out of input",
        f"{TRACEBACK}KeyboardInterrupt",
        "CONFLICT (content): Merge conflict in a.py",
        "make[1]: *** No rule to make target 'all'.  Stop.",
        "connect ECONNREFUSED 127.0.0.1:5432",
    ],
)
def test_a_failure_stays_though_it_never_says_error(client, failure):
    lines = build_log(800, failure="").splitlines()
    seen = client.run("\n".join([*lines[:400], failure, *lines[400:]]))
    assert (failure in seen, len(seen) < 4000) == (True, True)


@pytest.mark.parametrize(
    "call",
    [
        {"tool": "mcp__github__get_job_logs", "job": "7"},
        {"command": "cat build.log"},
        {"command": "find . -name Makefile -execdir make \\;"},
    ],
)
def test_a_failure_stays_however_the_log_was_fetched(client, call):
    lines, failure = build_log(800, failure="").splitlines(), "error: the linker ran out of memory"
    seen = client.run("\n".join([*lines[:400], failure, *lines[400:]]), **call)
    assert (failure in seen, len(seen) < 4000) == (True, True)


@pytest.mark.parametrize("state", ["{0},{0}.50", "{0},{0}%", "shard {0}/99: error 503"])
def test_only_progress_counts_as_redrawn(provider, tmp_path, state):
    text = "\r".join(state.format(n) for n in range(100))
    with Direct(tmp_path, provider, recovery="none") as engine:
        assert Anthropic(engine, provider).run(text) == text


def test_forms_that_withhold_nothing_need_no_recovery(provider, tmp_path):
    with Direct(tmp_path, provider, recovery="none") as engine:
        client = Anthropic(engine, provider)
        progress = "\r".join(f"Downloading {n}% [{'#' * (n // 5)}]" for n in range(101))
        coloured = "".join(f"\x1b[32mstep\x1b[0m {n} of the work\n" for n in range(30))
        assert client.run(f"{progress}\n{coloured}").splitlines()[1:] == [
            f"Downloading 100% [{'#' * 20}]",
            *(f"step {n} of the work" for n in range(30)),
        ]
        hits = [(f"src/billing/{name}.py", f"{n}:    fee = rate({n})") for name in "ab" for n in range(1, 30)]
        seen = client.run("".join(f"{path}:{hit}\n" for path, hit in hits), "grep -rn fee src")
        expected = [
            "[in src/billing/a.py]",
            *(hit for _, hit in hits[:29]),
            "[in src/billing/b.py]",
            *(h for _, h in hits[29:]),
        ]
        assert seen.splitlines()[1:] == expected
        assert "expand" not in seen


def test_prose_is_not_taken_for_noise(client):
    sentence = "the caller must close it before any other thread may take that lock again or else we hang"
    words = sentence.split()
    review = "\n".join(" ".join(random.Random(n).sample(words, len(words))) for n in range(22))
    assert client.run(review, "gh pr view 7") == review


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Skill", {"skill": "deploy"}),
        ("Agent", {"prompt": "Explore."}),
        ("task", {"prompt": "Explore."}),
        ("request_user_input", {"question": "Which?"}),
        ("mcp__library__load_skill", {"name": "deploy"}),
        ("Read", {"file_path": "/home/a/.claude/skills/deploy/SKILL.md"}),
        ("Bash", {"command": "cat AGENTS.md"}),
    ],
)
def test_instructions_are_left_alone(client, engine, tool, arguments):
    assert client.run(build_log(), tool=tool, **arguments) == build_log()
    assert engine.decisions("codec")[-1]["reason"] == "instructions"


@pytest.mark.parametrize(
    "tool", ["mcp__github__get_workflow_run_logs", "mcp__planetscale__query", "slack_list_messages"]
)
def test_a_word_inside_a_tools_name_does_not_make_its_result_an_instruction(client, tool):
    assert "hidden" in client.run(build_log(2000), tool=tool, id="7")


@pytest.mark.parametrize(
    ("tool", "is_edit"),
    [("MultiEdit", True), ("files_edit_file", True), ("mcp__ci__dispatch", False), ("get_credits", False)],
)
def test_only_an_editing_tool_counts_as_an_edit(tool, is_edit):
    assert bool(intent_of(ToolCall("1", tool, {"path": "a.py"})).edited_paths) == is_edit


def test_a_short_result_is_left_alone(client):
    settings = "".join(f"KEY_{n}=value\n" for n in range(5))
    assert client.run(settings, "env") == settings


def test_the_user_can_exclude_tools_and_commands(provider, tmp_path):
    excluded = {"exclude_tools": ["mcp__db__*"], "exclude_commands": ["terraform plan"]}
    with Direct(tmp_path, provider, codec=excluded) as engine:
        client = Anthropic(engine, provider)
        assert client.run(build_log(seed=1), tool="mcp__db__query", sql="x") == build_log(seed=1)
        assert client.run(build_log(seed=2), "cd infra && terraform plan -out p") == build_log(seed=2)
        assert client.run(build_log(seed=3), "terraform apply") != build_log(seed=3)


WRAPPED = [
    "timeout -k 5 600 pytest -v",
    "bash -c 'pytest -v'",
    "bash -lc 'cd api && pytest -v'",
    "cd api && env -u CI TZ=UTC nice -n 5 uv run --with pytest-xdist pytest -v | tail -500",
    "sudo -u ci /bin/bash --login -c \"timeout 60 sh -ec '.venv/bin/python3.12 -m pytest'\"",
    "docker compose exec -T api pytest",
    "npx --yes jest",
    "timeout 60 npx tsc",
    "cd api && time ./scripts/check.sh",
    ["timeout", "600", "pytest", "-v"],
    ["bash", "-lc", "cd 'my api' && timeout 600 pytest"],
]


def test_an_exclusion_sees_through_wrappers(provider, tmp_path):
    excluded = {"exclude_commands": ["pytest", "jest", "npx tsc", "./scripts/check.sh"]}
    others = ["timeout 600 make pytest", "uv run --with pytest make", "bash -c 'make pytest'"]
    with Direct(tmp_path, provider, codec=excluded) as engine:
        for command in [*WRAPPED, *others]:
            seen = Anthropic(engine, provider).run(build_log(), command)
            assert (seen == build_log()) == (command in WRAPPED), command


def test_the_price_of_a_recovery_counts(engine, provider):
    """The same cut pays early in a thread, and not where one more step would read a huge prompt."""
    output = f"Rendered the logo:\n{base64.b64encode(random.Random(0).randbytes(1530)).decode()}\nDone.\n"
    assert "hidden" in Anthropic(engine, provider).run(output)
    assert Anthropic(engine, provider, "Mend it. " + "word " * 1_400_000).run(output) == output
    assert engine.decisions("codec")[-1]["reason"] == "does_not_pay"


class Broken:
    name, largest = "broken", 10**6

    def __init__(self, fault):
        self.fault, self.calls = fault, 0

    def folds(self, reading, focus):
        self.calls += 1
        deadline = time.thread_time() + 0.3
        while self.fault == "slow" and time.thread_time() < deadline:
            yield Fold(0, 0)
        yield Fold(0, 10**6) if self.fault == "wild" else 1 / 0


@pytest.mark.parametrize(
    ("fault", "reason"), [("crash", "codec_failed"), ("wild", "codec_failed"), ("slow", "deadline")]
)
@pytest.mark.slow
def test_three_failures_in_a_row_switch_a_codec_off(provider, tmp_path, caplog, monkeypatch, fault, reason):
    broken = Broken(fault)
    monkeypatch.setattr(runner, "plugin_codecs", lambda: [broken])
    with Direct(tmp_path, provider) as engine:
        client = Anthropic(engine, provider)
        logs = ["\n".join(chatter(400, seed)) for seed in range(4)]
        assert [client.run(log, f"make {n}") for n, log in enumerate(logs)] == logs
        reasons = [one["reason"] for one in engine.decisions("codec") if one["decider"] == "broken"]
    assert reasons == [reason, reason, "codec_switched_off"]
    assert (broken.calls, engine.engine.deps.switched_off(), "switched off" in caplog.text) == (
        3,
        ["broken"],
        True,
    )
