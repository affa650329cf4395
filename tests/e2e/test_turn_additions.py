"""What `context` and `effort` add to a turn survives a real agent's own reshaping of its history."""

import pytest
from support.provider import Call, Say
from support.rig import Rig, write
from support.talk import REFUND_TASK, write_project

pytestmark = pytest.mark.e2e


def efforts(request):
    return [one["output_config"]["effort"] for one in request.body["messages"] if "output_config" in one]


def test_claude_code_keeps_the_note_and_gets_its_effort_back(tmp_path):
    with Rig("claude", tmp_path) as rig:
        rig.scrimp("graph", write_project(rig.project))
        write(rig.home / "config.toml", "effort.confidence = 0.6\n")
        rig.provider.script = [Call("Bash", {"command": "ls"}), Say()]
        applied = ["--apply", "safe,context,effort"]
        rig.run("-p", "is it pushed?", options=applied)
        rig.run("--continue", "-p", REFUND_TASK, options=applied)
        rig.scrimp("stop", status=None)
        rig.run("--continue", "-p", "Implement the rest of the plan.", options=["--observe"])
        first, step, second, last = (request for request in rig.provider.turns if request.tools)
        assert efforts(first) == efforts(step) == ["medium", "low"]
        assert efforts(last)[: len(efforts(second))] == efforts(second)
        assert efforts(last)[-1] == "medium"
        assert "- billing/refunds.py" in second.text
        assert last.text.count("- billing/refunds.py") == 1
