"""Paired runs, with a real agent and a scripted provider. Their pass rates mean nothing."""

import json
import sys
from pathlib import Path

import pytest
from support.provider import Call
from support.rig import Rig, write

pytestmark = pytest.mark.e2e

SCRIPT = Path(__file__).parents[2] / "bench" / "paired_runs.py"
TASK = '[[task]]\nname = "{0}"\nfolder = "project"\nprompt = "Do it. [[{0}]]"\ncheck = "test -f done"\n'


def test_both_arms_are_measured_as_the_provider_billed_them(tmp_path):
    with Rig("claude", tmp_path, check=False) as rig:  # the two arms open alike and then differ
        noisy = Call("Bash", {"command": "sh noisy.sh 600"})
        rig.provider.script = {"solved": [noisy, Call("Bash", {"command": "touch done"})], "failed": [noisy]}
        tasks = write(tmp_path / "tasks.toml", TASK.format("solved") + TASK.format("failed"))
        agent = ["claude", "-p", "{prompt}", "--allowedTools", "Bash", "--permission-mode", "default"]
        direct = {"ANTHROPIC_BASE_URL": rig.provider.url}
        found = json.loads(
            rig.execute(sys.executable, SCRIPT, tasks, "--json", "--", *agent, env=direct).stdout
        )
        assert not rig.provider.refusals
        assert sum(attempt["steps"] for attempt in found["attempts"]) == len(rig.provider.turns) == 10
        assert sum("[scrimp: " in "".join(turn.results) for turn in rig.provider.turns) == 3
    passed = found["passed"]
    assert (passed["direct"], passed["scrimp"]) == (0.5, 0.5)
    assert passed["low"] < 0 < passed["high"]
    assert 0 < found["cost_usd"]["scrimp"] != found["cost_usd"]["direct"]
    assert not (rig.project / "done").exists()
