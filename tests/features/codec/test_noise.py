"""The default hides what it recognises as noise, and nothing else."""

import json
import time

import pytest
from support.clients import Anthropic, build_log, passing
from support.outputs import WORDS, chatter, diff, source
from support.reader import Reader

from scrimp.codecs.focus import Focus
from scrimp.codecs.intent import intent_of
from scrimp.codecs.noise import NOISE_CODECS, noise_like, noise_table
from scrimp.codecs.reading import Reading
from scrimp.core.conversation import ToolCall

PREFIXES = {
    "bare": "",
    "GitHub": "test\tRun the tests\t2026-12-20T09:14:07.1234567Z ",
    "Jenkins": "[2026-12-20T09:14:07.123Z] ",
    "Compose": "api-1  | ",
    "BuildKit": "#12 3.456 ",
    "Turborepo": "@shop/web:test: ",
}
# What else a tool prints, for the entries that need it to tell their lines from another program's.
SIGNS = {
    "uv": "Resolved 41 packages in 12ms",
    "poetry": "Package operations: 41 installs, 0 updates, 0 removals",
    "setuptools": "running bdist_wheel",
    "jest-vitest-mocha-node": "  40 passing (12ms)",
    "tap": "1..40",
    "bundler": "Fetching gem metadata from https://gems.example/",
    "phpunit-testdox": "PHPUnit 11.5.3 by Sebastian Bergmann and contributors.",
}
COUNTED_BY = {"go-test-start": "go-test", "maven-test-start": "maven-tests"}
COMPILING = build_log(1200, failure="").splitlines()


def folds_in(lines):
    reading = Reading("\n".join(lines), intent_of(ToolCall("", "Bash", {"command": "make"})))
    return [fold for codec in NOISE_CODECS for fold in codec.folds(reading, Focus())]


def hidden_in(lines):
    return {at for fold in folds_in(lines) for at in range(fold.start, fold.stop)}


@pytest.mark.parametrize("name", noise_table())
def test_a_sample_goes_and_its_near_miss_stays_behind_any_prefix(name):
    noise = noise_table()[name]
    run = [noise.sample, noise_table()[COUNTED_BY.get(name, name)].sample] * 5
    for prefix in PREFIXES.values():
        lines = [prefix + line for line in (*run, noise.near_miss, *run, SIGNS.get(name, "Done."))]
        assert noise in [match.noise for match in noise_like(lines[0])], prefix
        hidden = hidden_in(lines)
        assert ({4, 15} <= hidden, 10 in hidden) == (True, False), prefix


@pytest.mark.parametrize("name", SIGNS)
def test_a_line_that_any_program_might_print_stays_without_its_tools_sign(name):
    assert not hidden_in([noise_table()[name].sample] * 20)


@pytest.mark.parametrize(
    ("lines", "summary"),
    [
        (passing(412).splitlines(), "412 passing tests"),
        ([f"tests/test_{n}.py ....... [ {n}%]" for n in range(10)], "70 passing tests"),
        (["=== RUN   TestA", "--- PASS: TestA (0.00s)"] * 6, "6 passing tests"),
        (
            ["ok  \tshop/a\t0.1s"] * 5 + ["?   \tshop/b\t[no test files]"],
            "5 passing packages, 1 package without tests",
        ),
    ],
)
def test_a_marker_says_what_went_and_how_much(lines, summary):
    assert [fold.summary for fold in folds_in(lines)] == [summary]


def test_a_test_that_started_and_never_ended_stays():
    assert not hidden_in([f"=== RUN   Test{n}" for n in range(20)])


def test_what_a_passing_test_printed_on_its_own_line_stays():
    lines = passing(20).splitlines()
    lines[10] = "tests/test_rates.py::test_tier_10 connection lost, using stale rates PASSED"
    assert hidden_in(lines) == set(range(20)) - {10}


@pytest.mark.parametrize("prefix", PREFIXES.values())
@pytest.mark.parametrize("indent", ["", "      "])
def test_a_traceback_keeps_the_projects_frames_and_what_was_raised(prefix, indent):
    library = [
        '  File "/app/.venv/lib/python3.12/site-packages/click/core.py", line 9, in run',
        "    go()",
    ] * 8
    own = ['  File "/srv/shop/build_docs.py", line 61, in main', "    render(pages[name])"]
    trace = ["Traceback (most recent call last):", *library, *own, *library, "KeyError: 'refunds'"]
    lines = [prefix + indent + line for line in trace * 2]
    hidden = {lines[at] for at in hidden_in(lines)}
    assert hidden == {prefix + indent + line for line in library}


@pytest.mark.parametrize(
    "text",
    [
        "Tests: " + "1" * 200_000,
        "\n" * 200_000,
        "\n".join([":" * 599] * 300),
        "\n".join(["at " + " (/" * 190] * 300),
    ],
    ids=["digits", "blank lines", "colons", "frames"],
)
def test_text_that_nearly_matches_everywhere_is_read_quickly(text):
    started = time.process_time()
    folds_in(["✓ adds an item", "ok 1 adds an item", *text.split("\n")])
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    "command",
    [
        "pytest -v | tail -n 400",
        "pytest -v 2>&1 | head -400",
        "pytest -v | grep PASSED",
        "pytest -v | sed -n 1,400p",
        "pytest -v | awk '{print $1, $2}'",
        "grep PASSED run.log",
        "jq -r '.lines[]' run.json",
        "gh api repos/a/b/actions/jobs/7 --jq .log",
        "python -c 'print(report())'",
        "python3 - <<'EOF'\nprint(report())\nEOF",
        "node -e 'report()'",
        "pytest --help",
        "man pytest",
        "cat expected.txt",
        "rg PASSED docs",
    ],
)
def test_output_that_the_model_narrowed_or_composed_stays_whole(client, command):
    text = passing() + build_log() + "".join(f"copied unit {n} to the bundle\n" for n in range(900))
    assert Reader().read("Bash", {"command": command}, client.run(text, command)) == text


@pytest.mark.parametrize("command", ["git diff", "git log -p", "./review.sh"])
def test_a_diff_stays_whole(client, command):
    text = diff("expected.txt", (f" {line}\n" for line in COMPILING))
    text += diff("package-lock.json", (f'+      "version": "1.{n}.0",\n' for n in range(900)))
    assert client.run(text, command) == text


def test_every_search_hit_stays(client):
    text = "".join(
        f"src/{a}/{b}.py:{n}:    fetch_user(uid)\n" for a in WORDS for b in WORDS for n in range(1, 6)
    )
    seen = client.run(text, tool="Grep", pattern="fetch_user")
    assert (Reader().read("Grep", {}, seen), len(seen) < len(text)) == (text, True)


@pytest.mark.parametrize(
    ("task", "command"),
    [
        ("Mend it.", "pytest -v -k tier"),
        ("Mend it.", "pytest -v --durations=0"),
        ("Mend it.", "pytest -rA"),
        ("Mend it.", "pytest -v tests/test_rates.py::TestTiers"),
        ("Which tests cover the rates?", "pytest -v"),
        ("List the slowest tests.", "pytest -v"),
    ],
)
def test_passing_tests_stay_when_they_are_asked_about(engine, provider, task, command):
    assert Anthropic(engine, provider, task).run(passing(), command) == passing()


def test_a_passing_test_that_the_task_names_stays(engine, provider):
    seen = Anthropic(engine, provider, "Is test_tier_150 still green?").run(passing(), "pytest -v")
    assert seen.splitlines()[1:4] == [
        "[… 150 passing tests]",
        passing().splitlines()[150],
        "[… 149 passing tests]",
    ]


FAILURES = [
    *("worker 0 failed", "Migration 2.0 failed", "error: null pointer dereference in handler"),
    *("error: none of the mirrors answered", "✖ rejects an empty token (1.2ms)", "❌ login flow"),
    *("exit status 1", " ! [rejected]        main -> main (fetch first)", "WARNING: DATA RACE"),
    *("No space left on device", "Illegal instruction (core dumped)", "HTTP/1.1 403 Forbidden"),
    *("deadlock detected", "UU src/merge.py", "web-7d9f  0/1  CrashLoopBackOff  14  3d"),
    "Rates.java:41: Fehler: Symbol nicht gefunden\n  Symbol: Methode reduced(Region)",
    "Rates.java:41: 错误: 找不到符号\n  符号:   方法 reduced(Region)",
    "ошибка: не удалось собрать пакет",
    "1) RatesTest::testRounds\n--- Expected\n+++ Actual\n@@ @@\n Array &0 [\n-    'total' => '4.50',\n ]",
]


@pytest.mark.parametrize("prefix", ["", PREFIXES["GitHub"]])
@pytest.mark.parametrize("routine", [COMPILING, [f"copied unit {n} to the bundle" for n in range(1200)]])
def test_a_failure_stays_in_any_words_language_or_layout(client, routine, prefix):
    failures = [[prefix + line for line in failure.split("\n")] for failure in FAILURES]
    lines = [
        line
        for n, failure in enumerate(failures)
        for line in (*(prefix + line for line in routine[n * 60 : n * 60 + 60]), *failure)
    ]
    seen = client.run("\n".join(lines), "./job.sh")
    assert [failure for failure in failures if "\n".join(failure) not in seen] == []
    assert "hidden" in seen


def _rows(template, count, odd):
    return "\n".join(
        template.format(n=n, word=WORDS[n % 16], state=odd.get(n, odd[None])) for n in range(count)
    )


UNKNOWN = {
    "./job.sh": "\n".join(chatter(300)),
    "./shards.sh": _rows("shard {n} finished with exit code {state}", 40, {None: 0, 17: 1}),
    "docker ps -a": _rows(
        "{n:012x}  shop/{word}:1.4  {state}", 120, {None: "Up (healthy)", 57: "Restarting"}
    ),
    "docker logs web": _rows('10.0.0.7 "GET /orders/{n} HTTP/1.1" {state} 512', 60, {None: 200, 23: 401}),
    "git log -30 --stat": _rows(
        "commit {n:040x}\n\n    Tidy\n\n src/{state} | 4 ++--", 30, {None: "a", 14: "b"}
    ),
    "git status --short": _rows("{state} src/{word}/{n}.py", 64, {None: " M", 32: "UU"}),
    "curl -s localhost/checks": json.dumps([{"ok": n != 17, "total": 1.5} for n in range(900)]),
    "Get-Content src\\Totals.cs | Select-Object -Skip 100 -First 480": source(),
    'powershell -NoProfile -Command "Get-Content src\\Totals.cs -TotalCount 480"': source(),
}


@pytest.mark.parametrize("command", UNKNOWN)
def test_output_that_is_not_recognised_stays_whole(client, command):
    assert client.run(UNKNOWN[command], command) == UNKNOWN[command]


def test_a_browser_snapshot_stays_whole(client):
    page = _rows('  - link "{word}" [ref=e{n}]{state}', 900, {None: "", 450: '\n  - textbox "Email"'})
    assert client.run(page, tool="mcp__playwright__browser_snapshot", tab=1) == page


def test_a_dump_keeps_its_ends_and_every_unusual_line(client):
    odd = {None: 200, 230: 401, 231: 401, 640: 429, 700: 500}
    lines = _rows('10.0.0.7 "GET /orders/{n} HTTP/1.1" {state} 512', 900, odd).split("\n")
    lines[400] = "Zeitüberschreitung beim Zugriff auf die Datenbank"
    lines[500:520] = [f"WARN payment declined for order {10_000 + 137 * n}" for n in range(20)]
    seen = client.run("\n".join(lines), "docker logs web").splitlines()
    assert {*lines[:15], *lines[-15:], *(lines[n] for n in (230, 231, 400, 500, 640, 700))} <= set(seen)
    assert len(seen) < 70


def test_a_dump_shows_a_status_that_is_common_but_comes_late(client):
    text = _rows(
        "shard {n} finished with exit code {state}", 900, {None: 0} | dict.fromkeys(range(400, 600), 1)
    )
    seen = client.run(text, "./shards.sh")
    assert ("shard 400 finished with exit code 1" in seen, len(seen) < 3000) == (True, True)


def test_lines_that_differ_in_a_late_word_are_not_called_alike(client):
    start = " ".join(WORDS * 4)
    lines = [f"{start} order {n} {'cancelled by fraud check' if n == 60 else 'placed'}" for n in range(120)]
    seen = client.run("\n".join(lines), "docker logs checkout")
    assert (lines[60] in seen, "differ only in their numbers" in seen) == (True, True)


def test_a_minified_line_goes_from_a_search_but_not_from_a_read(client):
    blob = "".join(f"function f{n}(a){{return(a+{n})}};" for n in range(400))
    seen = client.run(f"src/fee.js:3:f7(total)\ndist/app.js:1:{blob}\n", "grep -rn f7 .")
    assert ("src/fee.js:3:f7(total)" in seen, "which begins dist/app.js:1:" in seen, len(seen) < 500) == (
        True,
    ) * 3
    assert client.run(f"// app\n{blob}\n", "cat dist/app.js") == f"// app\n{blob}\n"
