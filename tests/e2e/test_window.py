"""The real agents compact earlier under `max`, and their model can then recall what the summary lost."""

import json

import pytest
from support.provider import Call, Say, Usage
from support.rig import Rig, write

pytestmark = pytest.mark.e2e

TASK = "Test it, and never touch the pelican module."
LARGE = Usage(uncached=200_000)  # past the cheapest point, and short of each agent's own
ARGUMENTS = {
    "claude": ["--allowedTools=Bash(sh noisy.sh:*)", "--permission-mode=default", "-p"],
    "codex": ["exec"],
    "omp": ["--no-lsp", "--model", "anthropic/claude-sonnet-5", "-p"],
}


def shell(agent, command, **how):
    if agent == "codex":
        return Call("exec", f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)", **how)
    return Call("Bash", {"command": command}, **how)


def recall(agent, **arguments):
    if agent == "codex":
        return Call("exec", f"text(await tools.mcp__scrimp__recall({json.dumps(arguments)}))")
    return Call("mcp__scrimp__recall", arguments)


def is_compaction(request):
    return b"compaction_trigger" in request.raw or "CRITICAL: Respond with TEXT ONLY" in request.text


def work(rig, afterwards=(), large=LARGE, options=(), arguments=()):
    """Take two steps that fill the prompt, and then those of `afterwards`. Return the compactions."""
    steps = [shell(rig.agent, "sh noisy.sh 7"), shell(rig.agent, "sh noisy.sh 1", usage=large), *afterwards]
    rig.provider.script = lambda request: (
        Say("<summary>Tests ran.</summary>") if is_compaction(request) or not steps else steps.pop(0)
    )
    rig.run(*arguments, *ARGUMENTS[rig.agent], TASK, options=options)
    return sum(map(is_compaction, rig.provider.turns))


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_it_does_not_compact_early_under_safe(agent, tmp_path):
    with Rig(agent, tmp_path) as rig:
        assert work(rig, options=["--apply", "safe"]) == 0
        assert len(rig.provider.turns) == 3 and b"scrimp__recall" not in rig.provider.turns[0].raw


@pytest.mark.parametrize("recovery", ["mcp", "shell"])
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_it_compacts_early_under_max_and_recalls_what_went(agent, recovery, tmp_path):
    def ask(words):
        if recovery == "mcp":
            return recall(agent, query=words)
        return shell(agent, f"scrimp recall --agent {agent} {words}")

    # The agent itself starts a new prefix, which the stand-in would report as a break.
    with Rig(agent, tmp_path, check=False) as rig:
        moved = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[agent]
        rig.environment[moved] = str(rig.user_home / "moved")
        (rig.user_home / f".{agent}").mkdir(exist_ok=True)
        (rig.user_home / f".{agent}").rename(rig.user_home / "moved")
        assert (
            work(rig, [ask("tier_6"), ask("pelican")], options=["--apply=max", "--recovery", recovery]) == 1
        )
        *_, summarised, _, last = rig.provider.turns
        assert "test_tier_6 PASSED" not in summarised.text
        assert "test_tier_6 PASSED" in last.results[-2] and TASK in last.results[-1]
        assert recovery == "mcp" or "scrimp recall" in rig.provider.turns[0].text
        # Claude Code sends its last reasoning again after the summary, and drops it when that is refused.
        assert all("`signature`" in refusal for refusal in rig.provider.refusals)


@pytest.mark.parametrize(("preset", "results_kept"), [("max", 0), ("safe", 5)])
def test_oh_my_pi_compacts_early_under_max_alone(preset, results_kept, tmp_path):
    with Rig("omp", tmp_path, check=False) as rig:
        long = {"command": "seq 9000", "i": "run"}  # it keeps a history that is short
        rig.provider.queue.extend([*[Call("bash", long)] * 4, Call("bash", long, usage=LARGE)])
        rig.run(*ARGUMENTS["omp"], TASK, options=["--apply", preset])
        assert len(rig.provider.turns[-1].results) == results_kept


def test_recall_does_not_reach_the_conversation_before_a_clear(tmp_path):
    with Rig("claude", tmp_path, check=False) as rig:
        rig.provider.script = {"ask": [recall("claude", query="pelican")]}
        said = [TASK, "/compact", "Which? [[ask]]", "/clear", "Which? [[ask]]"]
        rows = (json.dumps({"type": "user", "message": {"role": "user", "content": one}}) for one in said)
        given = write(tmp_path / "said.jsonl", "\n".join(rows) + "\n")
        streams = ["-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        rig.execute("sh", "-c", '"$@" < "$0"', given, *rig.run_command(*streams, options=["--apply=max"]))
        before, after = (turn.results[-1] for turn in rig.provider.turns if turn.results)
        assert TASK in before and "Nothing has been summarised" in after


@pytest.mark.parametrize(("preset", "compactions"), [("auto", 1), ("safe", 0)])
def test_codex_on_a_key_stays_under_the_price_step_and_waits(preset, compactions, tmp_path):
    with Rig("codex", tmp_path, check=False) as rig:
        how = {"options": ["--apply", preset], "arguments": ["--model", "gpt-6.2-sol"]}
        assert work(rig, large=Usage(uncached=250_000), **how) == compactions
        assert (b"Defaults to 240000 ms" in rig.provider.turns[0].raw) == (preset == "auto")
