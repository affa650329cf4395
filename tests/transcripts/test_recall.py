"""`recall` gives back what a compaction removed from the caller's conversation, and from no other."""

import json

import pytest
from support.command import scrimp
from support.rig import write

from scrimp.core.errors import ScrimpError
from scrimp.transcripts.recall import own_transcript, recall

SESSION, OTHER = "11111111-aaaa", "22222222-bbbb"
RULE = "Never touch  the pelican module.\r\nIt is größe-critical."
LOG = "".join(f"test_tier_{n} took {n * 7} ms\n" for n in range(1, 3001))
COMPACTION = {"type": "system", "subtype": "compact_boundary"}


def said(content, role="user", **marks):
    return {"type": role, "message": {"role": role, "content": content}, **marks}


def used(call_id, command, result):
    call = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
    output = {"type": "tool_result", "tool_use_id": call_id, "content": result}
    return said([call], "assistant"), said([output])


def saved(path, *rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def transcript(tmp_path):
    saved(tmp_path / f"projects/p/{OTHER}.jsonl", said("The walrus is a secret."), COMPACTION)
    return saved(
        tmp_path / f"projects/p/{SESSION}.jsonl",
        said(RULE),
        *used("call_1", "pytest", LOG),
        COMPACTION,
        said("A summary about the pelican.", isCompactSummary=True),
        *used("call_2", "scrimp recall pelican", "entry 1: pelican"),
        said("Now the heron."),
        COMPACTION,
        said("The ibis is still in the prompt."),
    )


def test_a_search_leads_to_the_exact_words(transcript):
    assert recall(transcript, "Which PELICAN?").splitlines()[:-1] == [
        "entry 1, lines 1-2, from the user",
        "  1: Never touch the pelican module.",
    ]
    assert recall(transcript, entry="1") == RULE
    assert "  2999: test_tier_2999 took 20993 ms" in recall(transcript, "took tier_2999")
    assert recall(transcript, entry="3:2-3") == "test_tier_2 took 14 ms\ntest_tier_3 took 21 ms\n"


def test_without_a_query_it_lists_what_the_user_said_before_the_last_compaction(transcript):
    assert [line[:22] for line in recall(transcript).splitlines()[:-1]] == [
        "entry 1: Never touch t",
        "entry 4: Now the heron",
    ]
    assert recall(transcript, "ibis walrus").startswith("None of the 4 entries")


def test_a_long_entry_comes_in_parts_that_add_up(transcript):
    parts, entry = [], "3"
    while entry:
        part, _, entry = recall(transcript, entry=entry).partition("[scrimp: it goes on; ask for entry ")
        parts.append(part)
        entry = entry.removesuffix("]")
    assert len(parts) > 2 and "".join(parts) == LOG


@pytest.mark.parametrize("entry", ["0", "5", "x", "../1", "1:9", "1:3-2"])
def test_a_bad_entry_is_an_error(transcript, entry):
    with pytest.raises(ScrimpError):
        recall(transcript, entry=entry)


def test_the_command_reads_its_own_conversation_and_writes_nothing(transcript, tmp_path):
    def ask(session, *words):
        variables = {"CLAUDE_CONFIG_DIR": str(tmp_path), "CLAUDE_CODE_SESSION_ID": session}
        return scrimp("recall", *words, "--home", tmp_path / "home", env=variables)

    before = sorted(tmp_path.rglob("*"))
    assert "pelican" in ask(SESSION, "pelican", "walrus").stdout
    assert "walrus is" not in ask(SESSION, "walrus").stdout
    refused = ask("????????-????", "walrus")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_sub_agents_call_finds_the_sub_agents_transcript(transcript, tmp_path):
    inner = saved(tmp_path / f"projects/p/{SESSION}/subagents/agent-1.jsonl", *used("call_9", "ls", ""))
    variables = {"CLAUDE_CONFIG_DIR": str(tmp_path), "CLAUDE_CODE_SESSION_ID": SESSION}
    assert own_transcript(variables, {"claudecode/toolUseId": "call_9"}) == inner
    assert own_transcript(variables, {"claudecode/toolUseId": "call_2"}) == transcript


def test_an_agent_inside_another_must_say_which_it_is(transcript, tmp_path):
    inner = write(tmp_path / f"sessions/2026/12/01/rollout-2026-12-01T10-00-00-{OTHER}.jsonl", "")
    variables = {"CLAUDE_CODE_SESSION_ID": SESSION, "CODEX_THREAD_ID": OTHER}
    variables |= dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME"), str(tmp_path))
    with pytest.raises(ScrimpError, match="--agent"):
        own_transcript(variables)
    assert own_transcript(variables, agent="codex") == own_transcript(variables, {"threadId": OTHER}) == inner
