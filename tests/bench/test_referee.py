"""The referee, on small transcripts in Claude Code's own format."""

import json
import shlex
import subprocess
import sys

import pytest
from support.clients import passing
from support.command import clean_environment
from support.paths import ROOT
from support.samples import claude_reply, claude_user, write_rows

# A proxy that replaces one name wherever a tool printed it.
CENSOR = """
import http.server, sys, urllib.request

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).replace(b"def tier_for", b"")
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[2], body).read()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply)

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def call(name, command):
    return [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}]


def result(name, text):
    return claude_user([{"type": "tool_result", "tool_use_id": name, "content": text}])


def said(text):
    return [{"type": "text", "text": text}]


ROWS = [
    claude_user("Fix the rates."),
    claude_reply("a", call("1", "pytest -v"), input_tokens=5000),
    result("1", passing(400, file="rates")),
    claude_reply("a", call("2", "cat rates.py"), input_tokens=5000),  # the same reply, in a second row
    result("2", "def tier_for(amount, currency):\n    return 1\n"),
    claude_reply("b", said("The fault is in tier_for.") + call("3", "never answered")),
    claude_user("Thanks."),
    claude_reply("c", said("Done.")),
]


def referee(*arguments):
    command = [sys.executable, ROOT / "bench/referee", *arguments]
    return subprocess.run(command, env=clean_environment(), capture_output=True, text=True)


def figures(*arguments):
    done = referee(*arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def censor(tmp_path):
    (tmp_path / "censor.py").write_text(CENSOR)
    return shlex.join([sys.executable, str(tmp_path / "censor.py"), "{port}", "{upstream}"])


def test_hiding_noise_saves_and_costs_no_recovery(tmp_path):
    write_rows(tmp_path / "shop/session.jsonl", ROWS)
    (found,) = figures(tmp_path, "--apply", "codec")
    assert (found["conversations"], found["steps"], found["conversations_failed"]) == (1, 3, 0)
    assert found["bill_saved_pct"] == found["bill_saved_before_recoveries_pct"] > 20
    assert found["results_cut_past_noise_pct"] == found["warm_prefix_rewrites"] == 0


def test_hiding_what_the_model_quotes_is_charged_and_a_compaction_starts_anew(tmp_path, censor):
    compacted = [{"type": "system", "subtype": "compact_boundary"}, claude_user("A summary.")]
    write_rows(tmp_path / "session.jsonl", [*ROWS, *compacted, claude_reply("d", said("Yes."))])
    first, second, both = figures(tmp_path, censor, "--each")
    assert (first["recovery_steps_pct"], first["results_cut_past_noise_pct"]) == (33.3, 50.0)
    assert first["bill_saved_pct"] < -2 and first["bill_saved_before_recoveries_pct"] >= 0
    assert (second["steps"], second["bill_saved_pct"]) == (1, 0)
    assert (both["conversations"], both["conversations_dearer"]) == (2, 1)


def test_a_folder_without_conversations_is_refused(tmp_path, censor):
    write_rows(tmp_path / "other.jsonl", [{"some": "row"}])
    done = referee(tmp_path, censor)
    assert done.returncode == 1 and "no known format" in done.stderr and "no conversation in" in done.stderr
