"""Bold cuts of logs, searches and listings. Their markers are true, and what the task names stays."""

import json
import re

import pytest
from support.clients import Anthropic, build_log
from support.direct import Direct
from support.outputs import WORDS, chatter
from support.proxy import ref_in

from scrimp.codecs.fold import Fold
from scrimp.features.codec import runner


def amid(text, lines=600):
    return "\n".join([*chatter(lines), text, *chatter(lines, seed=1)])


def test_the_middle_of_a_long_output_goes_and_each_marker_gives_its_range(client, engine):
    lines = chatter(1200)
    seen, rebuilt = client.run("\n".join(lines), "./job.sh"), []
    for line in seen.splitlines()[1:]:
        marker = re.fullmatch(r"\[… \d+ lines \((\S+)\)\]", line)
        rebuilt += engine.expand(marker[1]).splitlines() if marker else [line]
    assert (rebuilt, len(seen) < 2000) == (lines, True)
    assert engine.decisions("deep")[-1]["outcome"] == "applied"


def test_noise_is_still_credited_to_the_codec(client, engine):
    assert "199 build steps" in client.run(build_log())
    assert engine.decisions("codec")[-1]["outcome"] == "applied"


@pytest.mark.parametrize(
    "failure",
    [
        "worker 0 failed",
        "Migration 2.0 failed",
        "error: null pointer dereference in handler",
        "error: none of the mirrors answered",
        "✖ rejects an empty token (1.2ms)",
        "❌ login flow",
        "exit status 1",
        "command terminated with exit code 1",
        " ! [rejected]        main -> main (fetch first)",
        "WARNING: DATA RACE",
        "No space left on device",
        "Out of memory",
        "Illegal instruction (core dumped)",
        "HTTP/1.1 403 Forbidden",
        "deadlock detected",
        "UU src/merge.py",
        "web-7d9f  0/1  CrashLoopBackOff  14  3d",
        "CONFLICT (content): Merge conflict in a.py",
        "make[1]: *** No rule to make target 'all'.  Stop.",
        'Traceback (most recent call last):\n  File "a.py", line 3, in load\n    read()\nKeyboardInterrupt',
        "Rates.java:41: 错误: 找不到符号\n  符号:   方法 reduced(Region)",
        "There was 1 failure:\n\n1) RatesTest::testRounds\n--- Expected\n+++ Actual\n-  '4.50'\n+  '4.49'",
    ],
)
def test_a_failure_stays_in_the_middle(client, failure):
    seen = client.run("\n".join([*chatter(1200), failure, *chatter(40, seed=1)]), "./job.sh")
    assert (failure in seen, "hidden" in seen) == (True, True)


def test_a_traceback_stays_behind_a_prefix(client):
    trace = (
        "Traceback (most recent call last):\n"
        + '  File "a.py", line 3, in load\n    read()\n' * 4
        + "Stale: 7"
    )
    stamp = "docs\tBuild\t2026-12-20T09:14:07.1234567Z "
    seen = client.run("\n".join(stamp + line for line in amid(trace).split("\n")), "gh run view 7 --log")
    assert "\n".join(stamp + line for line in trace.split("\n")) in seen
    assert "hidden" in seen


def test_an_odd_status_is_not_folded_with_its_like(client):
    served = [
        f'10.0.0.7 "GET /fee/{n} HTTP/1.1" { {200: 429, 300: 500}.get(n, 200) } 912' for n in range(400)
    ]
    seen = client.run("\n".join(served), "docker logs web")
    assert (served[200] in seen, served[300] in seen, len(seen) < 4000) == (True, True, True)


def test_no_marker_speaks_of_samples_that_are_hidden_too(client):
    seen = client.run(amid("\n".join(f"copied unit {n} to the bundle" for n in range(200))), "./job.sh")
    assert ("hidden" in seen, "ones shown" in seen) == (True, "copied unit" in seen)


@pytest.mark.parametrize(
    ("task", "line", "call"),
    [
        (
            "Which commit touched src/core/rounding.py?",
            " src/core/rounding.py | 4 ++--",
            {"command": "git log"},
        ),
        (
            'Press "Place order".',
            '  - button "Place order" [ref=e53]',
            {"tool": "mcp__web__snapshot", "tab": 1},
        ),
    ],
)
def test_a_line_that_names_the_tasks_words_stays(engine, provider, task, line, call):
    seen = Anthropic(engine, provider, task).run(amid(line), **call)
    assert (line in seen, "hidden" in seen) == (True, True)


def test_a_search_keeps_every_file_in_view_and_every_hit_its_number(client):
    hits = [f"src/part{part}.py:{n * 3}:    total += fee({n})" for part in range(8) for n in range(1, 80)]
    seen = client.run("\n".join(hits), "rg -n fee")
    shown = [line for line in seen.splitlines() if not line.startswith("[")]
    assert shown == hits[::79]
    assert f"[… 78 lines: more of this file ({ref_in(seen)}:2-79)]" in seen


def test_a_search_that_loses_files_says_how_many(client):
    files = [f"src/{a}/{b}_{n}.py" for a in WORDS for b in WORDS for n in range(3)]
    seen = client.run("\n".join(f"{file}:10:    fetch_user(uid)" for file in files), "rg -n fetch_user")
    said = sum(map(int, re.findall(r"every hit in (\d+) more file", seen)))
    assert 0 < said == sum(file not in seen for file in files)


def test_a_listing_shows_whole_paths(client):
    paths = [f"web/assets/{folder}/icon{n}.svg" for folder in ("dark", "light") for n in range(900)]
    seen = client.run("\n".join(paths), "find web")
    shown = [line for line in seen.splitlines() if not line.startswith("[")]
    assert {paths[0], paths[900]} <= set(shown) <= set(paths)
    assert len(shown) < 200


class Rows:
    name, largest = "rows", 10**6

    def __init__(self, doubt):
        self.doubt = doubt

    def folds(self, reading, focus):
        yield Fold(5, len(reading.lines) - 5, "table rows", self.doubt)


@pytest.mark.parametrize(
    ("apply", "doubt", "is_hidden"), [("codec", 0, True), ("codec", 0.2, False), ("codec,deep", 0.2, True)]
)
def test_a_plugins_doubtful_fold_needs_deep(provider, tmp_path, monkeypatch, apply, doubt, is_hidden):
    monkeypatch.setattr(runner, "plugin_codecs", lambda: [Rows(doubt)])
    with Direct(tmp_path, provider, apply) as engine:
        seen = Anthropic(engine, provider).run("\n".join(chatter(400)), "./job.sh")
    assert ("390 lines: table rows" in seen) == is_hidden


def test_many_small_items_are_priced_as_the_one_marker_that_replaces_them(client):
    orders = [{"id": n, "state": "shipped", "total": n * 3} for n in range(400)]
    seen = client.run(json.dumps(orders, indent=1), tool="mcp__shop__orders")
    assert seen.count("more items of this array") == 1
