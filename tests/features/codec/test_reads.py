"""Files, however they are read."""

import pytest
from support.clients import Anthropic, Responses
from support.provider import Call
from support.proxy import ref_in

SHAPES = {
    "py": ("def {}(total):", "    total = total * {} + len(str(total))", ""),
    "js": ("function {}(total) {{", "  total = total * {} + String(total).length;", "}"),
    "ts": ("export function {}(total: number) {{", "  total = total * {} + String(total).length;", "}"),
    "go": ("func {}(total int) {{", "\ttotal = total*{} + len(string(total))", "}"),
    "rs": ("fn {}(mut total: u64) {{", "    total = total * {} + total.pow(2) + 1;", "}"),
    "java": ("  static void {}(int total) {{", "    total = total * {} + total % 7 + 1;", "  }"),
    "c": ("void {}(int total) {{", "  total = total * {} + sizeof(total) + 1;", "}"),
    "cpp": ("void Rates::{}(int total) {{", "  total = total * {} + sizeof(total) + 1;", "}"),
}


def source(suffix="py", functions=30):
    header, line, closing = SHAPES[suffix]
    lines = []
    for n in range(functions):
        lines += [header.format(f"tier_{n}"), *(line.format(n * 100 + k) for k in range(14)), closing]
    return "\n".join(["class Rates {", *lines, "}"] if suffix == "java" else lines) + "\n"


def numbered(text, style="{}\t{}"):
    return "".join(style.format(n, line) + "\n" for n, line in enumerate(text.splitlines(), 1))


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
    text = numbered(source())
    seen = client.run(text, tool="Read", file_path="rates.py")
    assert "\ndef tier_1(total):\n[… lines 18-31 hidden]\n" in seen
    assert engine.expand(f"{ref_in(seen)}:18-31") == "".join(text.splitlines(True)[17:31])


def test_numbers_that_skip_blank_lines_are_not_called_the_files(client):
    seen = client.run(numbered(source(), "{:6}\t{}"), "nl rates.py")
    assert ("[… output lines 18-31 hidden]" in seen, "file lines" in seen) == (True, False)


@pytest.mark.parametrize(
    "command",
    ["timeout -s KILL 5 sed -n 1,480p a.py", "find . -name '*.py' | xargs cat", "find . -exec cat {} +"],
)
def test_a_read_inside_another_command_is_not_cut_like_a_log(client, command):
    assert client.run(source(), command) == source()


@pytest.mark.parametrize("wrapper", ["timeout 5 ", "find -exec "])
def test_commands_nested_without_end_do_not_fail_the_request(client, engine, wrapper):
    assert client.run(source(), f"{wrapper * 1500}sed -n 1,480p a.py") == source()
    assert engine.exchange.fault is None


def test_a_read_after_a_revert_shows_the_line_that_changed_back(client):
    before = source()
    line = next(line for line in before.splitlines() if "* 1207 " in line)
    for text in (before, before.replace("* 1207 ", "* 9999 ")):
        client.call(text, "sed -n 1,480p rates.py")
        for _ in range(4):
            client.call("ok")
    seen = client.run(before, "sed -n 1,480p rates.py")
    assert (line in seen, len(seen) < len(before) / 10) == (True, True)


def test_markdown_keeps_its_headings(client):
    paragraph = "".join(
        f"Sentence {k} of part {{0}} says what the reader would expect of it.\n" for k in range(20)
    )
    text = "".join(f"## Part {n}\n{paragraph.format(n)}" for n in range(60))
    seen = client.run(text, "cat docs/guide.md")
    assert len(seen) < len(text) / 2
    assert all(f"## Part {n}\n" in seen for n in range(60))


@pytest.mark.parametrize(
    ("style", "tool", "arguments"),
    [
        ("{1}", "Bash", {"command": "sed -n '1,480p' rates.py"}),
        ("{1}", "Bash", {"command": "cd src && cat rates.py | head -n 480"}),
        ("{:>6}\t{}", "Bash", {"command": "nl -ba rates.py | sed -n '1,480p'"}),
        ("{}\t{}", "Read", {"file_path": "rates.py", "offset": 1, "limit": 480}),
        ("{:>6}\t{}", "view", {"path": "rates.py", "view_range": [1, 480]}),
    ],
)
@pytest.mark.parametrize("kind", [Anthropic, Responses])
def test_a_ranged_read_keeps_every_line_exact(engine, provider, kind, style, tool, arguments):
    text = source()
    seen = kind(engine, provider).run(numbered(text, style), tool=tool, **arguments)
    shown = seen.splitlines()[seen.startswith("[scrimp") :]
    pairs = enumerate(zip(text.splitlines(), shown, strict=True), 1)
    assert all(line in (original, style.format(n, original)) for n, (original, line) in pairs)


def test_a_read_in_codexs_wrapper_is_a_read(engine, provider):
    client, text = Responses(engine, provider), source()
    client.step(
        Call("exec", "const r = await tools.exec_command({cmd: \"sed -n '1,480p' a.py\"}); text(r.output)")
    )
    call = provider.requests[-1].call_id
    client.history.append({"type": "custom_tool_call_output", "call_id": call, "output": text})
    assert client.say("Go on.").results == [text]


def test_a_read_after_an_edit_shows_what_changed(client):
    before = source(functions=4)
    client.run(numbered(before), tool="Read", file_path="rates.py")
    client.run("Updated.", tool="Edit", file_path="rates.py", old_string="205", new_string="RATE")
    seen = client.run(numbered(before.replace("205", "RATE")), tool="Read", file_path="rates.py")
    assert "39\t    total = total * RATE + len(str(total))" in seen
    assert "as shown above" in seen
    assert len(seen) < len(before) / 4


def test_a_read_after_a_failed_edit_has_all_its_text_in_one_place(client):
    text = source(functions=4)
    client.run(text, "cat rates.py")
    client.call("String not found.", tool="Edit", file_path="rates.py", old_string="x", new_string="y")
    client.history[-1]["content"][0]["is_error"] = True
    assert client.run(text, "cat rates.py") == text


def test_a_file_that_the_model_comes_back_to_is_shown(client):
    text = source()
    client.run(text, "cat rates.py")
    client.run("Updated.", tool="Edit", file_path="rates.py", old_string="1", new_string="2")
    assert "hidden" not in client.run(text, "cat rates.py")


def test_an_agent_that_edits_by_number_keeps_its_tag_and_every_number(client):
    text = "[rates.py#CA21]\n" + numbered(source(), "{}:{}")
    shown = client.run(text, tool="read", path="rates.py").splitlines()
    assert shown[0] == "[rates.py#CA21]"
    assert {line for line in shown if not line.startswith(("[scrimp", "[…"))} <= set(text.splitlines())


def test_a_frame_and_an_appended_reminder_stay_in_place(client):
    opening, closing = (
        "<path>a.py</path>\n<type>file</type>\n<content>\n",
        "\n(End of file - total 480 lines)\n</content>",
    )
    seen = client.run(opening + numbered(source(), "{}: {}") + closing, tool="read", filePath="a.py")
    assert (seen.startswith(opening + "[scrimp: "), seen.endswith(closing)) == (True, True)
    reminder = "\n<system-reminder>\nMind the style guide.\n</system-reminder>\n"
    assert client.run(numbered(source("go")) + reminder, tool="Read", file_path="a.go").endswith(reminder)
