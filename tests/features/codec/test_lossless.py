"""Forms that withhold nothing: an independent reader rebuilds each original, and no form misleads."""

import difflib
import random
import time
from collections import Counter

import pytest
from support.clients import Anthropic, Chat, passing
from support.direct import Direct
from support.outputs import WORDS, diff, numbered, source
from support.provider import Say
from support.reader import Reader

ODD_LINES = ["", "}", "    return total", "    log.info('the same anchor, again')", "12", "7\tlooks numbered"]
ODD_LINES += ["3: a list item", "--", ":colon", "61:def like_a_hit():", "+added", "a/b.py:4:quoted hit", "\t"]
MARKER_LINES = ["[… 12 more lines, the same as earlier in this output]", "[in src/a.py]", "[end]"]
PATHS = ("src/billing/rates.py", "src/shipping/rates.py", "docs/2024-01-notes.txt")
STYLES = ("{}\t{}", "{:>6}\t{}", "{:>6}→{}", "{}: {}")
LONG = "cd /srv/checkouts/a-project-with-a-long-name/services/billing && ./status.sh "


class Work:
    """A seeded agent. Each move returns a call and its true result."""

    def __init__(self, seed):
        self.draw = draw = random.Random(seed)
        self.style, shared = draw.choice(STYLES), self.lines(30)
        self.files = {path: [*self.lines(40), *shared, *self.lines(20), *shared[:15]] for path in PATHS}
        if seed % 4 == 0:
            self.files[PATHS[0]].insert(draw.randrange(90), draw.choice(MARKER_LINES))
        self.committed = dict(self.files)
        self.states = [[*shared[:12], *self.lines(12), *shared[12:]] for _ in range(3)]

    def lines(self, count):
        draw = self.draw
        return [
            draw.choice(ODD_LINES)
            if draw.random() < 0.2
            else f"    {'_'.join(draw.choices(WORDS, k=2))} = {draw.choice(WORDS)}({draw.randrange(99)})"
            for _ in range(count)
        ]

    def move(self):
        moves = [self.read, self.cat, self.edit, self.revert, self.diff, self.search, self.status]
        (move,) = self.draw.choices(moves, [5, 3, 3, 1, 2, 2, 4])
        return move(self.draw.choices(PATHS, [4, 2, 1])[0])

    def read(self, path):
        first = self.draw.choice([0, 0, 5, 15])
        rows = numbered(_text(self.files[path]), self.style).splitlines(True)[first:]
        return "Read", {"file_path": path, **({"offset": first + 1} if first else {})}, "".join(rows)

    def cat(self, path):
        text, other = _text(self.files[path]), _text(self.files[PATHS[2]])
        command, output = self.draw.choice(
            [
                (f"cat {path}", text),
                (f"nl -ba {path}", numbered(text, STYLES[1])),
                (f"sed -n '46,60p' {path}", _text(self.files[path][45:60])),
                (f"cat {PATHS[2]} {path}", other + text),
            ]
        )
        return "Bash", {"command": command}, output

    def edit(self, path):
        lines, start = self.files[path], self.draw.randrange(80)
        old = lines[start : start + self.draw.choice([1, 3, 14])]
        new = [*old[:-1], *self.lines(self.draw.choice([1, 16]))]
        self.files[path] = [*lines[:start], *new, *lines[start + len(old) :]]
        if self.draw.random() < 0.3:
            hunk = [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
            patch = _text(["*** Begin Patch", f"*** Update File: {path}", "@@", *hunk, "*** End Patch"])
            return "apply_patch", {"input": patch}, "Done."
        return (
            "Edit",
            {"file_path": path, "old_string": "\n".join(old), "new_string": "\n".join(new)},
            "Done.",
        )

    def revert(self, path):
        self.files[path] = self.committed[path]
        return "Bash", {"command": "make generate"}, "done"

    def diff(self, path):
        rows = difflib.unified_diff(
            self.committed[path], self.files[path], f"a/{path}", f"b/{path}", lineterm=""
        )
        return "Bash", {"command": f"git diff {path}"}, _text([f"diff --git a/{path} b/{path}", *rows])

    def search(self, path):
        word, around = self.draw.choice(WORDS[:2]), self.draw.choice([0, 2])
        rows = [row for one in PATHS for row in self._hits(one, word, around)]
        command = f"grep -rn -C {around} {word} ."
        if self.draw.random() < 0.5:
            command += f"; grep -n -C {around} {word} {path}"
            rows += [row if row == "--" else row[len(path) + 1 :] for row in self._hits(path, word, around)]
        return "Bash", {"command": command}, _text(rows)

    def _hits(self, path, word, around):
        lines, last = self.files[path], None
        for at, line in enumerate(lines):
            if any(word in near for near in lines[max(0, at - around) : at + around + 1]):
                yield from ["--"] * bool(around and last not in (None, at - 1))
                sign, last = ":" if word in line else "-", at
                yield f"{path}{sign}{at + 1}{sign}{line}"

    def status(self, _path):
        state, target = self.draw.choice(self.states), self.draw.choice("ab")
        extra = self.draw.choice([[], state, ["waiting for the lock on the billing database"] * 9])
        tool, arguments = self.draw.choice(
            [("Bash", {"command": LONG + target}), ("mcp__ci__status", {"job": target})]
        )
        return tool, arguments, _text([*state, *extra])


def _text(lines):
    return "".join(f"{line}\n" for line in lines)


def thread(seed, steps=40):
    """Return an agent's calls, and a request that holds them, some side by side."""
    work, calls, messages = Work(seed), [], []
    while len(calls) < steps:
        batch = [work.move() for _ in range(work.draw.choice([1, 1, 3]))]
        uses, results = [], []
        for tool, arguments, output in batch:
            name = f"toolu_{seed}_{len(calls)}"
            calls.append((tool, arguments, output))
            uses.append({"type": "tool_use", "id": name, "name": tool, "input": arguments})
            results.append({"type": "tool_result", "tool_use_id": name, "content": output})
        messages.append([{"role": "assistant", "content": uses}, {"role": "user", "content": results}])
    return calls, messages


@pytest.mark.parametrize(("apply", "recovery"), [("codec", "none"), ("codec,deep", "shell")])
def test_a_reader_rebuilds_every_original(provider, tmp_path, apply, recovery):
    forms = Counter()
    kinds = ["your earlier read", "what you wrote", "earlier output", "earlier result"]
    kinds += ["earlier in this output", "the line above", "is numbered", "grouped by file", "[end]"]
    with Direct(tmp_path, provider, apply, recovery) as engine:
        for seed in range(12):
            calls, steps = thread(seed)
            client = Anthropic(engine, provider, f"Task {seed}.", thinking={"type": "disabled"})
            for step in steps:
                client.history += step
                shown = client.fork().step(Say()).results
            reader = Reader()
            for at, ((tool, arguments, output), form) in enumerate(zip(calls, shown, strict=True)):
                rebuilt = reader.read(tool, arguments, form)
                assert rebuilt == output or (rebuilt is None and recovery != "none"), (seed, at, form)
                forms.update(kind for kind in kinds if kind in form and form != output)
            provider.requests.clear()
    assert set(forms) == set(kinds)


def idle(client):
    """A call that is repeated at once is answered in full, so let some steps pass."""
    for n in range(4):
        client.call("", f"sleep {n}")


@pytest.mark.parametrize("length", [9, 40, 200])
def test_an_edit_that_was_undone_does_not_read_as_applied(client, length):
    old = source().splitlines()[:length]
    new = [*old[:2], "    sock.settimeout(60)", *old[3:]]
    old[2] = "    sock.settimeout(5)"
    client.call(numbered(_text(old)), tool="Read", file_path="net.py")
    client.call("Updated.", tool="Edit", file_path="net.py", old_string=_text(old), new_string=_text(new))
    client.call("done", "make generate")
    assert "settimeout(5)" in client.run(numbered(_text(old)), tool="Read", file_path="net.py")


@pytest.mark.parametrize(
    "call", [{"command": "kubectl get pods"}, {"tool": "mcp__k8s__pods", "space": "shop"}]
)
def test_a_state_that_comes_back_is_shown(client, call):
    def pods(state):
        return _text(
            f"{name}-{n}-7d9f8c6b5  {state if (name, n) == ('cache', 1) else 'Running'}"
            for n in range(3)
            for name in WORDS
        )

    for state in ("CrashLoopBackOff", "Running"):
        client.call(pods(state), **call)
        idle(client)
    seen = client.run(pods("CrashLoopBackOff"), **call)
    assert "CrashLoopBackOff" in seen


def test_a_name_never_leads_to_a_newer_result_of_another_call(client):
    first = [f"field {word} of the ticket is empty" for word in WORDS]
    second = [first[0], *(f"field {word} of the ticket is set" for word in WORDS[1:])]
    reader = Reader()
    for number, lines in ((1, first), (2, second), (1, first)):
        seen = client.run(_text(lines), tool="mcp__tracker__ticket", number=number)
        assert reader.read("mcp__tracker__ticket", {"number": number}, seen) == _text(lines)
        idle(client)
    assert "the same as in the earlier result" in seen


def test_no_fold_points_at_a_result_with_holes(client):
    text = source(functions=2) + passing()
    assert "hidden" in client.run(text, "pytest -v")
    idle(client)
    assert "the same as" not in client.run(text, "pytest -v")


def test_a_diff_of_the_models_own_edit_is_not_folded(client):
    client.call("Written.", tool="Write", file_path="rates.py", content=source())
    text = diff("rates.py", (f"+{line}" for line in source().splitlines(True)))
    assert client.run(text, "git diff") == text


def test_a_short_range_is_never_folded(client):
    lines = source().splitlines(True)
    client.call("".join(lines), "cat rates.py")
    assert client.run("".join(lines[:80]), "sed -n 1,80p rates.py") == "".join(lines[:80])
    assert "your earlier read of rates.py" in client.run("".join(lines[100:200]), "sed -n 101,200p rates.py")


@pytest.mark.parametrize("command", ["cat -n rates.py", "nl -ba rates.py | sed -n 1,480p"])
def test_numbers_that_a_command_asked_for_stay(client, command):
    client.call(source(), "cat rates.py")
    text = numbered(source(), STYLES[1])
    assert client.run(text, command) == text


@pytest.mark.parametrize("task", ["Review the rates.", "Where is the fee added?", "Give file:line for each."])
def test_every_number_stays_where_the_answer_will_cite_lines(engine, provider, task):
    text = numbered(source())
    assert Anthropic(engine, provider, task).run(text, tool="Read", file_path="rates.py") == text


def test_a_fold_never_spans_a_jump_in_the_numbers(client):
    rows, reader = numbered(source(functions=4)).splitlines(True), Reader()
    reader.read("Read", {"file_path": "a.py"}, client.run("".join(rows), tool="Read", file_path="a.py"))
    idle(client)
    text = "".join([*rows[:30], *(f"9{row}" for row in rows[30:])])
    assert reader.read("Read", {"file_path": "a.py"}, client.run(text, tool="Read", file_path="a.py")) == text


@pytest.mark.parametrize("line", MARKER_LINES)
def test_a_file_with_a_line_that_would_pass_for_a_marker_is_left_alone(client, line):
    text = numbered(f"first\n{line}\n{source()}")
    assert client.run(text, tool="Read", file_path="a.py") == text


@pytest.mark.parametrize("pathless", ["61:def apply(total):", "60-# The discount.", ":memory: is used"])
def test_no_hit_stands_under_another_files_heading(engine, provider, pathless):
    hits = [f"src/billing/refund_service.py:{n}:    total = apply(total, rate_{n})" for n in range(1, 12)]
    command = "grep -rn apply src; grep -n -B1 apply lib/pricing.py"
    seen = Chat(engine, provider).run(_text([*hits, pathless]), command)
    assert seen.splitlines()[-2:] == ["[end]", pathless]


@pytest.mark.parametrize("lines", [["}"], ["error: the first one failed", "error: the second one failed"]])
def test_a_result_that_nearly_repeats_everywhere_takes_no_square_time(client, lines):
    text = _text(lines * (150_000 // len(_text(lines))))
    client.call(text, "./job.sh")
    idle(client)
    started = time.process_time()
    client.run(text, "./job.sh")
    assert time.process_time() - started < 5
