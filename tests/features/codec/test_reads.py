"""Files, however they are read."""

import pytest
from support.clients import Anthropic, Responses
from support.outputs import numbered, source
from support.provider import Call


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
    assert "the same as in your earlier read of rates.py" in seen
    assert len(seen) < len(before) / 4


def test_a_read_after_a_failed_edit_has_all_its_text_in_one_place(client):
    text = source(functions=4)
    client.run(text, "cat rates.py")
    client.call("String not found.", tool="Edit", file_path="rates.py", old_string="x", new_string="y")
    client.history[-1]["content"][0]["is_error"] = True
    assert client.run(text, "cat rates.py") == text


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
