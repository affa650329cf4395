"""Files of rows in the encodings that Windows writes, and transcripts in a profile's folder."""

import json

import pytest
from support.samples import as_json, claude_reply, write_rows

from scrimp.learning.rows import read_rows


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_transcript_is_read_as_windows_saves_it(tmp_path, encoding, indent):
    text = json.dumps(claude_reply("größe"), ensure_ascii=False, indent=indent)
    (log := tmp_path / "log.json").write_text(f"{text}\n", encoding, newline="\r\n")
    assert as_json("audit", log, "--replay", 0, "--home", tmp_path / "home")["totals"]["requests"] == 1


def test_training_rows_are_read_in_utf16(tmp_path):
    row = {"state": "größe", "question": {"type": "choice", "instructions": "Who?"}, "label": "a"}
    row["question"]["criteria"] = {"a": None, "b": None}
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps(row, ensure_ascii=False) + "\n", "utf-16")
    assert [json.loads(one.line) for one in read_rows(rows)] == [row]


def test_the_transcripts_of_an_omp_profile_are_found(tmp_path):
    reply = {"type": "message", "message": {"role": "assistant", "usage": {"input": 9, "output": 1}}}
    write_rows(tmp_path / ".omp/profiles/work/agent/sessions/shop/a.jsonl", [reply])
    moved = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GEMINI_CLI_HOME")
    env = dict.fromkeys(moved, "") | {"HOME": str(tmp_path), "OMP_PROFILE": "work", "PI_CODING_AGENT_DIR": ""}
    assert as_json("audit", "--replay", 0, env=env)["totals"]["requests"] == 1
