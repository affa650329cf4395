"""The guard against a small model of the shell, on generated scripts. They are text, and are never run."""

import random
from pathlib import PurePosixPath
from typing import NamedTuple

import pytest

from scrimp.core.settings import GuardRule, GuardSettings
from scrimp.guard import Guard, Workspace

PLACE = Workspace(cwd=PurePosixPath("/p"), project=PurePosixPath("/p"), user_home=PurePosixPath("/home/dev"))
VALUES = ("v0", "v1", "v2", "v3")
FOLDERS = ("/p", "/srv", "/home/dev")
GOES_ON = ("ok", "failed")


class Shell(NamedTuple):
    A: str = "v0"
    B: str = "v0"
    PWD: str = "/p"


def simple(rng, jumps):
    """A statement's text, and a function from a shell to the set of (ending, shell) that it can leave."""
    name, other = rng.sample("AB", 2)
    value = rng.choice(VALUES)
    wrapper = rng.choice(["", "", "command ", "builtin ", "time ", "eval "])
    assigns = rng.choice(["", "", "eval ", "export ", "declare -g "])
    jump = rng.choice(jumps)
    return rng.choice(
        [
            (f"{assigns}{name}={value}", lambda s: {("ok", s._replace(**{name: value}))}),
            (f"{assigns}{name}=${other}", lambda s: {("ok", s._replace(**{name: getattr(s, other)}))}),
            (f"{wrapper}cd /srv", lambda s: {("ok", s._replace(PWD="/srv")), ("failed", s)}),
            (f"{wrapper}cd", lambda s: {("ok", s._replace(PWD="/home/dev"))}),
            (rng.choice(["make", "make 2>&1 | tail", f"{name}={value} make > log"]), either),
            (f"{{ make || {jump}; }}", lambda s: {("ok", s), (jump, s)}),
        ]
    )


def either(shell):
    return {("ok", shell), ("failed", shell)}


def then(results, endings, step):
    return {new for end, s in results for new in (step(s) if end in endings else [(end, s)])}


def loop(body, shell):
    seen, pending, results = set(), [shell], set()
    while pending:
        if (shell := pending.pop()) not in seen:
            seen.add(shell)
            results.add(("ok", shell))
            pending += [s for end, s in body(shell) if end in (*GOES_ON, "continue")]
            results |= {(end, s) for end, s in body(shell) if end not in (*GOES_ON, "continue")}
    return then(results, ("ok", "break"), either)


def statement(rng, depth, jumps=("exit",)):
    if not depth:
        return simple(rng, jumps)
    kind = rng.choice(["list", "list", "list", "if", "case", "while", "for", "function", "subshell"])
    loops = (*jumps, "break", "continue")
    inner = {"while": loops, "for": loops, "function": ("exit", "return 1"), "subshell": ("exit",)}
    (a, first), (b, second), (c, third) = (
        statement(rng, rng.randrange(depth), inner.get(kind, jumps)) for _ in range(3)
    )
    match kind:
        case "list":
            operators = {"; ": GOES_ON, "\n": GOES_ON, " && ": ("ok",), " || ": ("failed",)}
            one, two = rng.choice(list(operators)), rng.choice([" && ", " || "])
            text = f"{{ {a}{one}{b}{two}{c}; }}"
            if one in (" && ", " || "):
                return text, lambda s: then(then(first(s), operators[one], second), operators[two], third)
            return text, lambda s: then(first(s), GOES_ON, lambda t: then(second(t), operators[two], third))
        case "if":
            return f"if {a}; then {b}; else {c}; fi", lambda s: {
                new
                for end, t in first(s)
                for new in {"ok": second, "failed": third}.get(end, lambda u, end=end: [(end, u)])(t)
            }
        case "case":
            return f"case $X in a) {a};; b) {b};; esac", lambda s: first(s) | second(s) | {("ok", s)}
        case "while":
            text = f"while make; do {a}; {b}; done"
            return text, lambda s: loop(lambda t: then(first(t), GOES_ON, second), s)
        case "for":

            def twice(s):
                results = then(
                    first(s._replace(A="v1")), (*GOES_ON, "continue"), lambda t: first(t._replace(A="v2"))
                )
                return then(results, (*GOES_ON, "break", "continue"), either)

            return f"for A in v1 v2; do {a}; done", twice
        case "function":
            name = f"f{rng.randrange(10**9)}"

            def call(s):
                return then(first(s), ("return 1",), lambda t: {("failed", t)})

            return f"{{ {name}() {{ {a}; }}; {name}; {name}; }}", lambda s: then(call(s), GOES_ON, call)
    return rng.choice([f"( {a} )", f"make | {{ {a}; }}", f"X=$( {a} )"]), either


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_the_guard_judges_exactly_the_values_that_a_script_can_leave(seed):
    rng = random.Random(seed)
    for _ in range(25):
        text, run = statement(rng, 3)
        shells = {shell for ending, shell in run(Shell()) if ending in GOES_ON}
        for name, values in (("A", VALUES), ("PWD", FOLDERS)):
            command = f'A=v0 B=v0; {text}; probe "${name}"'
            judged = {value for value in values if flags(command, value)}
            assert judged == {getattr(shell, name) for shell in shells}, command


def flags(command, value):
    rule = GuardRule(id="probe", match=f"probe {value}", reason="probes")
    return Guard(GuardSettings(rules=(rule,))).check(command, PLACE).rule == "probe"
