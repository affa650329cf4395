"""Bold cuts of files, diffs and JSON."""

import json
import re

import pytest
from support.clients import Anthropic
from support.hooks import SOURCE
from support.outputs import SHAPES, diff, numbered, source
from support.proxy import ref_in


@pytest.mark.parametrize("suffix", SHAPES)
def test_an_outline_keeps_every_signature_and_the_body_that_the_task_names(engine, provider, suffix):
    text = source(suffix)
    seen = Anthropic(engine, provider, f"Why is tier_7 slow in {suffix}?").run(text, f"cat rates.{suffix}")
    header, line, _ = SHAPES[suffix]
    assert len(seen) < len(text) / 2
    assert all(header.format(f"tier_{n}") in seen for n in range(30))
    assert all(line.format(700 + k) in seen for k in range(14))
    assert engine.expand(ref_in(seen)) == text


def test_a_gap_names_its_true_lines(client, engine):
    text = numbered(SOURCE)
    seen = client.run(text, tool="Read", file_path="rates.py")
    ref = ref_in(seen)
    assert f"\n35\tdef fee_1(amount):\n[… 31 lines: in fee_1, file lines 36-66 ({ref}:36-66)]\n" in seen
    assert engine.expand(f"{ref}:36-66") == "".join(text.splitlines(True)[35:66])


def test_numbers_that_skip_blank_lines_are_not_called_the_files(client):
    seen = client.run(numbered(SOURCE, "{:6}\t{}"), "nl rates.py")
    assert (f"({ref_in(seen)}:36-66)]" in seen, "file lines" in seen) == (True, False)


@pytest.mark.parametrize(
    "command",
    [
        "sed -n 1,480p a.py",
        "find . -name '*.py' | xargs cat",
        "Get-Content src\\a.py | Select-Object -Skip 100 -First 480",
        'powershell -NoProfile -Command "Get-Content src\\a.py -TotalCount 480"',
    ],
)
def test_a_range_or_a_run_of_files_is_neither_outlined_nor_cut_like_a_log(client, command):
    assert client.run(source(), command) == source()


def test_markdown_keeps_its_headings(client):
    paragraph = "".join(
        f"Sentence {k} of part {{0}} says what the reader would expect of it.\n" for k in range(20)
    )
    text = "".join(f"## Part {n}\n{paragraph.format(n)}" for n in range(60))
    seen = client.run(text, "cat docs/guide.md")
    assert len(seen) < len(text) / 2
    assert all(f"## Part {n}\n" in seen for n in range(60))


def test_a_file_that_the_model_comes_back_to_is_shown(client):
    text = source()
    assert "hidden" in client.run(text, "cat rates.py")
    client.run("Updated.", tool="Edit", file_path="rates.py", old_string="1", new_string="2")
    assert "hidden" not in client.run(text, "cat rates.py")


def test_a_diff_loses_its_lock_file_and_keeps_its_code(client):
    code = diff("src/fee.py", (f"+    fee = fee * {n} + surcharge\n" for n in range(60)))
    lock = diff("package-lock.json", (f'+      "version": "1.{n}.0",\n' for n in range(400)))
    seen = client.run(lock + code, "git diff")
    assert "generated file, +400 -0" in seen
    assert seen.endswith(code)


@pytest.mark.parametrize("indent", [None, 2])
def test_large_json_keeps_its_shape_and_what_failed(client, engine, indent):
    jobs = [{"id": n, "status": "failed" if n == 77 else "ok", "seconds": n * 3} for n in range(300)]
    output = json.dumps({"total": 300, "jobs": jobs}, indent=indent)
    seen = client.run(output, tool="mcp__ci__jobs", page=1)
    assert len(seen) < len(output) / 5
    assert '"id":77,"status":"failed"' in "".join(seen.split())
    assert engine.expand(ref_in(seen)) == output


@pytest.mark.parametrize("failed", [{"outcome": "failed"}, {"ok": False}, {"error": "no route"}])
def test_a_failed_member_of_a_large_object_stays(client, failed):
    report = {f"tier {n}": failed if n == 300 else {"outcome": "passed"} for n in range(600)}
    seen = client.run(json.dumps(report), "./check --json")
    assert (f'"tier 300":{json.dumps(failed, separators=(",", ":"))}' in seen, len(seen) < 4000) == (
        True,
        True,
    )


def test_a_sketch_rewrites_no_number(client):
    numbers = ["12345678901234567.89", "1.10", "1.000000000000000001", "1e400", "-0", "1E+2", "9" * 30]
    members = "".join(f'"n{at}":{number},' for at, number in enumerate(numbers))
    rows = ",".join(f'{{"id":{n},"note":"plain row of the ledger"}}' for n in range(600))
    seen = client.run(f'{{{members}"rows":[{rows}]}}', "curl -s localhost/ledger")
    assert "597 more items" in seen
    assert re.findall(r'"n\d":([^,]+)', seen) == numbers
