"""An agent that always fetches back a shortened test log, and never a shortened build log."""

import json
import re
from contextlib import closing

from click.testing import CliRunner
from support.provider import Call, Say

from scrimp.cli.app import main
from scrimp.core.references import REF_PATTERN
from scrimp.store import open_store

TESTS, BUILD = "pytest -v", "make"


def never_stopping(folder):
    """Return variables under which a proxy goes on making a losing cut, so only a model can spare it."""
    patch = "from scrimp.features.codec.stopped import StoppedCuts\nStoppedCuts.of = lambda *_: frozenset()\n"
    (folder / "sitecustomize.py").write_text(patch)
    return {"PYTHONPATH": str(folder)}


def output_of(command, seed):
    if command == TESTS:
        lines = [f"tests/test_part{seed}.py::test_case_{seed}_{n} PASSED" for n in range(45)]
        return "\n".join([*lines, "45 passed"])
    return "\n".join(f"[{n}/120] Building C object tree/unit{seed}{n}.o" for n in range(120))


def work(chat, provider, number, commands=(TESTS, BUILD) * 5):
    """One conversation. Returns each command with whether its output was withheld."""
    seen, calls = [], [Call("Bash", {"command": f"{one} part{n}"}) for n, one in enumerate(commands)]
    provider.queue.append(calls[0])
    chat.say(f"Look at release {number}.")
    for n, (command, following) in enumerate(zip(commands, [*calls[1:], Say()], strict=True)):
        output = output_of(command, f"{number}x{n}")

        def react(request, command=command, following=following):
            ref = re.search(
                f"scrimp expand ({REF_PATTERN})", json.dumps(json.loads(request.raw)["messages"][-1])
            )
            seen.append((command, bool(ref)))
            return Call("Bash", {"command": ref[0]}) if ref and command == TESTS else following

        provider.queue.append(react)
        chat.report(output)
        if seen[-1] == (TESTS, True):
            provider.queue.append(following)
            chat.report(output)
    return seen


class Home:
    """Runs commands in this process, which is quicker than starting one for each."""

    def __init__(self, path):
        self.path = path

    def run(self, *arguments, status=0, typed=None):
        arguments = [*map(str, arguments), "--home", str(self.path)]
        done = CliRunner().invoke(main, arguments, input=typed, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        (line,) = self.run(*arguments, status=1).stderr.splitlines()
        return line

    def exported(self, *options, kind=None):
        lines = map(json.loads, self.run("export", *options).stdout.splitlines())
        return [line for line in lines if kind in (None, line.get("kind"))]

    def slot(self, name, *options):
        return next(one for one in self.json("models", *options)["slots"] if one["slot"].startswith(name))

    def decisions(self, kind):
        with closing(open_store(self.path)) as store:
            return store.decisions.since("local", 0, kind, limit=10_000)

    def configure(self, text):
        self.path.mkdir(exist_ok=True)
        (self.path / "config.toml").write_text(text)
