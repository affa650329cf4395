"""Real transcripts, each against the usage that its agent recorded, added up in the plainest way."""

import gzip
import json

import pytest
from support.paths import needs_shared, shared_files
from support.samples import as_json, counts


def claude(text):
    rows = (row["message"] for row in map(json.loads, text.splitlines()) if row["type"] == "assistant")
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    return [[usage[name] for name in names] for usage in {row["id"]: row["usage"] for row in rows}.values()]


def codex(text):
    *_, last = filter(None, (row["payload"].get("info") for row in map(json.loads, text.splitlines())))
    total = last["total_token_usage"]
    read = total["cached_input_tokens"]
    return [[total["input_tokens"] - read, read, 0, total["output_tokens"]]]


def gemini(text):
    stated = [message["tokens"] for message in json.loads(text)["messages"] if message.get("tokens")]
    return [[one["input"] - one["cached"], one["cached"], 0, one["total"] - one["input"]] for one in stated]


def opencode(text):
    stated = filter(None, (message["info"].get("tokens") for message in json.loads(text)["messages"]))
    return [[one["input"], one["cache"]["read"], one["cache"]["write"], one["output"]] for one in stated]


def pi(text):
    stated = filter(None, (row.get("message", {}).get("usage") for row in map(json.loads, text.splitlines())))
    return [[one["input"], one["cacheRead"], one["cacheWrite"], one["output"]] for one in stated]


RECORDED = {"claude-code": claude, "codex": codex, "gemini-cli": gemini, "opencode": opencode, "pi": pi}
FILES = [path for folder in RECORDED for path in shared_files(f"transcripts/{folder}/*")]


@needs_shared
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_totals_match_the_recorded_usage(path, tmp_path):
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    recorded = tuple(map(sum, zip(*RECORDED[path.parent.name](text), strict=True)))
    report = as_json("audit", path, "--replay", "0", "--home", tmp_path)
    assert (counts(report)[1:], report["audited"]["skipped_rows"]) == (recorded, 0)
