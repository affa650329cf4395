"""Every script here is text for the parser. None is ever run."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.syntax.shell import MAX_SCRIPT_CHARS, commands_in, commands_of, unwrapped

SCRIPTS = {
    "cd a && CI=1 make 2>&1 | tail -5": ["cd a", "make | tail -5"],
    "grep 'a | b' \\\n  c\\ d > out -n  # find it": ["grep a | b c d -n"],
    "cat <<'END' | python3 -\nrm x\nEND\nls": ["cat | python3 -", "ls"],
    "for f in *.py; do cat $f; done": ["cat $f"],
    "ls | while read f; do cat $f; done": ["ls | while_statement", "read f", "cat $f"],
    'head $(go env GOROOT)/a.go "$(date)"': ["head $(go env GOROOT)/a.go $(date)", "go env GOROOT"],
    "ls | sort | head\necho a\ngo test 2>&1 | tail": ["ls | sort | head", "echo a", "go test | tail"],
    "sudo -Eu ci env - A=1 uv run .venv/bin/python3.12 -m pytest -q": ["pytest -q"],
    "cat a; cat 'unclosed": ["cat a", "cat"],
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_unwrapped_commands_of_a_script(script):
    pipelines = [" | ".join(" ".join(unwrapped(words)) for words in one) for one in commands_of(script)]
    assert pipelines == SCRIPTS[script]


@pytest.mark.parametrize("piece", ["a|", ")", "a=(", "$(", "<", "cat <<A ", "env ", "a|b|c\nd>e\n"])
def test_pathological_input_is_read_quickly(piece):
    started = time.thread_time()
    assert "ls" in list(commands_in("ls\n" + piece * MAX_SCRIPT_CHARS))
    assert time.thread_time() - started < 1


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"\n\0\\'\"`(){}[]<>|&;$= ", "a", "if ", "sh -c ", "\ud800"]), max_size=20))
def test_any_text_gives_commands_that_have_a_program(pieces):
    assert all(pipeline and all(pipeline) for pipeline in commands_of("".join(pieces)))
