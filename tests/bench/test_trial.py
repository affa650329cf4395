"""The live trial, with a script in the model's place."""

import json
import re
import subprocess
import sys

import pytest
from support.clients import passing
from support.command import clean_environment
from support.paths import ROOT

TRIAL = [sys.executable, ROOT / "bench/trial"]


@pytest.fixture
def trial(tmp_path):
    env = clean_environment(TRIAL=str(tmp_path))

    def run(*arguments, stdin=""):
        done = subprocess.run([*TRIAL, *arguments], input=stdin, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # Not every machine lets a user make a network namespace.
    serve = [*TRIAL, "serve", "--apply", "codec", "--allow-network"]
    with subprocess.Popen(serve, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            yield run
        finally:
            server.terminate()


def bash(command):
    return {"name": "Bash", "input": {"command": command}}


def edit(old, new):
    return {"name": "Edit", "input": {"file_path": "rates.py", "old_string": old, "new_string": new}}


def test_a_task_is_scored_for_its_recoveries_repeats_and_failed_edits(trial, tmp_path):
    def step(*calls):
        return trial("step", "rates", stdin=json.dumps(calls))

    project = tmp_path / "rates"
    project.mkdir()
    (project / "rates.py").write_text("LIMIT = 1\n")
    (project / "log").write_text(passing(400, file="rates"))
    (project / "Makefile").write_text("test:\n\t@cat log\n")
    (tmp_path / "rates.txt").write_text("Raise the limit.")
    assert trial("start", "rates") == "Raise the limit.\n"

    shown = step(bash("make test"), {"name": "Read", "input": {"file_path": "rates.py"}})
    assert "tier_200 " not in shown and "1\tLIMIT = 1" in shown
    ref = re.search(r"r\d{15}", shown)[0]
    assert "tier_200 " in step(bash(f"scrimp expand {ref}:201"))
    assert "tier_300 " in step(bash("make test | grep tier_300"))
    # After an edit, running the tests again is no repeat.
    assert "found 0 times" in step(edit("LIMIT = 3", ""), edit("1", "2"), bash("make test"))
    assert (project / "rates.py").read_text() == "LIMIT = 2\n"

    score = json.loads(trial("score"))
    assert (score["task"], score["steps"], score["results"]) == ("rates", 4, 7)
    assert (score["recovery_steps"], score["repeated_commands"], score["failed_edits"]) == (1, 1, 1)
    assert 0 < score["scrimp"] < score["direct"]
