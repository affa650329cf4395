"""Each real agent's own transcript, against what the provider billed it."""

import json

import pytest
from support.provider import Call, Say
from support.rig import Rig

pytestmark = pytest.mark.e2e

NOISY = "sh noisy.sh 300"
AGENTS = {
    "claude": (
        ["--allowedTools", "Bash", "--permission-mode", "default", "-p"],
        Call("Bash", {"command": NOISY}),
    ),
    "codex": (["exec", "--model", "gpt-5.5"], Call("exec_command", {"cmd": NOISY})),
    "gemini": (["-m", "gemini-3.8-flash", "--yolo", "-p"], Call("run_shell_command", {"command": NOISY})),
    "opencode": (
        ["run", "--model", "anthropic/claude-sonnet-5-5"],
        Call("bash", {"command": NOISY, "description": "run"}),
    ),
    "omp": (
        ["--no-lsp", "--model", "anthropic/claude-sonnet-5", "-p"],
        Call("bash", {"command": NOISY, "i": "run"}),
    ),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_audit_finds_counts_and_replays_its_transcript(agent, tmp_path):
    arguments, shell = AGENTS[agent]
    with Rig(agent, tmp_path) as rig:
        rig.provider.script = [shell, Say()]
        rig.run(*arguments, "Run the tests.", options=["--observe"])
        report = json.loads(rig.scrimp("audit", "--json").stdout)
        billed = [turn.usage for turn in rig.provider.turns if turn.tools]  # no agent logs its title call
    totals = [
        sum(getattr(usage, name) for usage in billed) for name in ("uncached", "read", "written", "output")
    ]
    assert list(report["totals"].values())[:5] == [2, *totals]
    assert [[one["name"] for one in report[by]] for by in ("by_agent", "by_project")] == [
        [agent],
        ["project"],
    ]
    assert (report["audited"]["skipped_rows"], report["unread"]) == (0, {})
    assert "codec" in [one["name"] for one in report["saving"]["features"] if one["potential"]["usd"] > 0]
