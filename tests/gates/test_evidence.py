import pytest

from scrimp.core.conversation import ToolCall
from scrimp.hooks.gates.failure import Way, way_of
from scrimp.hooks.gates.suites import Reach, reach_of, reports_failure
from scrimp.hooks.gates.trail import Trail

WHOLE = [
    "pytest -q -n 4",
    "cd a && go test -race ./... 2>&1 | tail",
    "uv run python -m pytest tests/",
    "npm run test:ci",
    "CI=1 cargo test",
]
FOCUSED = [
    "pytest -k fees",
    "go test ./internal/sem",
    "go test ./... -run=Fee",
    "npm test -- a.test.ts",
    "cargo test fees",
]
NO_TESTS = [
    "echo pytest",
    "git commit -m 'go test ./...'",
    "test -f a",
    "cat <<E\npytest\nE",
    "make testify",
    "",
]


@pytest.mark.parametrize(
    ("commands", "reach"), [(WHOLE, Reach.WHOLE), (FOCUSED, Reach.FOCUSED), (NO_TESTS, None)]
)
def test_the_reach_of_a_command(commands, reach):
    assert {command: reach_of(command) for command in commands} == dict.fromkeys(commands, reach)


def test_a_runners_own_words_show_a_failure():
    assert all(
        map(reports_failure, ["--- FAIL: TestFee", "1 failed, 2 passed", " 10 fail\n", "2 errors in 0.1s"])
    )
    assert not any(map(reports_failure, ["ok. 3 passed; 0 failed", " 0 fail", "test_failed_login PASSED"]))


@pytest.mark.parametrize(
    ("error", "way"),
    [
        ("String to replace not found in file.", Way.REREAD),
        ("File content (33635 tokens) exceeds maximum allowed tokens", Way.NARROW),
        ("Request failed with status code: 503", Way.RETRY),
        ("bash: rgg: command not found", Way.FIX_CALL),
        ("The user doesn't want to proceed with this tool use.", Way.ASK_USER),
        ("AssertionError: 1 != 2", Way.DIAGNOSE),
    ],
)
def test_the_way_out_of_an_error(error, way):
    assert way_of(error) is way


def test_only_an_edit_that_worked_counts_and_oh_my_pi_names_its_file_by_a_tag():
    trail, edit = Trail(), ToolCall("1", "edit", {"input": "[src/fees.py#CA21]\nPUT 3.=3:\n+x"})
    trail.add(edit, "stale tag", is_error=True)
    assert not trail.untested
    trail.add(edit, "done", is_error=False)
    assert list(trail.untested) == ["src/fees.py"]
