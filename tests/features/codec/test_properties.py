"""Whatever the text: it expands exactly, each line shown is one of its lines, and each number is true."""

import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.clients import Anthropic
from support.direct import Direct
from support.provider import Provider
from support.proxy import ref_in

from scrimp.core.references import split_lines

seeded = settings(
    max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
ANY = st.text(st.characters(exclude_characters="\n"), max_size=50)
PLAIN = st.text(st.characters(exclude_characters="\n\r\x1b\x08"), max_size=50)
KINDS = (
    "def step_{}(total):",
    "    total = total + {} * rate",
    "tests/test_a.py::test_{} PASSED",
    "error: unit {} failed",
    "copied unit {} to the bundle",
    "{}\tlooks numbered",
    "the same line, again and again",
    "",
)
MARKER = re.compile(r"\[… (?:the line above, )?(\d+) ")


def texts(odd):
    """Runs of lines of one kind, some of them repeated, with odd lines between."""
    run = st.builds(
        lambda kind, start, count, last: [*(kind.format(n) for n in range(start, start + count)), last],
        st.sampled_from(KINDS),
        st.integers(0, 3),
        st.integers(0, 60),
        odd,
    )
    return st.lists(run, min_size=2, max_size=8).map(lambda runs: [line for lines in runs for line in lines])


def as_sent(text):
    return json.loads(json.dumps(text))  # two lone surrogates side by side become one character


def placed(seen):
    """Each line shown, with the number that a reader would count for it."""
    number = 0
    for line in split_lines(seen)[1:]:
        if marker := MARKER.match(line):
            if span := re.search(r":(\d+)-(\d+)\)\]$", line):
                assert (int(span[1]), int(span[2])) == (number + 1, number + int(marker[1]))
            number += int(marker[1])
        else:
            number += 1
            yield number, line


@pytest.fixture(scope="module", params=["codec", "codec,deep"])
def running(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Provider(check=False) as provider, Direct(home, provider, request.param) as engine:
        yield provider, engine


@seeded
@given(
    texts(ANY), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["make", "cat a.py", "rg -n x"]), st.data()
)
def test_any_text_expands_exactly_whole_and_by_range(engine, provider, lines, ending, command, data):
    text = as_sent(ending.join(lines))
    seen = Anthropic(engine, provider).run(text, command)
    if seen != text:
        assert len(seen.encode(errors="surrogatepass")) < len(text.encode(errors="surrogatepass"))
        assert engine.expand(ref_in(seen)) == text
        whole = re.findall(r"[^\n]*\n|[^\n]+", text)
        first = data.draw(st.integers(1, len(whole)))
        last = data.draw(st.integers(first, len(whole) + 3))
        assert engine.expand(f"{ref_in(seen)}:{first}-{last}") == "".join(whole[first - 1 : last])
    provider.check()
    provider.requests.clear()


@seeded
@given(texts(PLAIN), st.sampled_from(["make", "cat a.py", "cat a.txt"]))
def test_each_line_shown_is_the_original_line_at_that_place(engine, provider, lines, command):
    text = as_sent("\n".join(["first", *lines, "last"]))
    seen = Anthropic(engine, provider).run(text, command)
    if seen != text:
        shown = dict(placed(seen))
        assert shown.items() <= dict(enumerate(split_lines(text), 1)).items()
        assert command != "make" or all(
            line in shown.values() for line in lines if line.startswith("error: unit")
        )
    provider.requests.clear()


@seeded
@given(texts(ANY), st.integers(1, 3))
def test_each_number_shown_is_true_and_no_text_passes_for_one(engine, provider, lines, reads):
    lines, client = split_lines(as_sent("\n".join(["first", *lines, "last"]))), Anthropic(engine, provider)
    for read in range(reads):
        text = "".join(f"{n}\t{line}\n" for n, line in enumerate(lines, 1))
        seen = client.run(text, tool="Read", file_path="a.py", **({"limit": 900 + read} if read else {}))
        for number, line in placed(seen) if seen != text else ():
            own = re.match(r"(\d+)\t", line)
            assert (
                (int(own[1]), line[own.end() :]) == (number, lines[number - 1])
                if own
                else line == lines[number - 1]
            )
        lines[len(lines) // 2] += " changed"
    provider.requests.clear()
