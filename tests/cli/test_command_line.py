import json

import click
import pytest
from support.command import scrimp

from scrimp.cli.app import main


def leaves(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from leaves(command) if isinstance(command, click.Group) else [command]


def test_every_command_takes_a_home_and_every_readout_a_choice_of_colour():
    for command in leaves(main):
        flags = {flag for option in command.params for flag in option.opts}
        assert "--home" in flags, command.name
        assert ("--json" in flags) == ("--color" in flags), command.name


@pytest.mark.parametrize(
    ("typed", "cause", "fix"),
    [
        ("reprot", "Did you mean 'report'?", "scrimp --help"),
        ("up --upstream api.example.com", "starts with http://", "scrimp up --help"),
        ("route hello --judge-url judge.example", "starts with http://", "scrimp route --help"),
        ("models --add mine --url judge.example", "starts with http://", "scrimp models --help"),
        ("guard git status", "in single quotes", "scrimp guard --help"),
        ("judge ask hello -o billing,bug", "each after its own -o", "scrimp judge ask --help"),
        ("judge ask hello -l low,high", "each after its own -l", "scrimp judge ask --help"),
        ("judge serve --port 99999", "'--port'", "scrimp judge serve --help"),
        ("--bogus", "'--bogus'", "scrimp --help"),
        ("purge", "'--older-than'", "scrimp purge --help"),
        ("judge serve --port x", "'--port'", "scrimp judge serve --help"),
    ],
)
def test_a_mistyped_command_gets_one_line(typed, cause, fix):
    result = scrimp(*typed.split())
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert line.startswith("scrimp: ") and cause in line and line.endswith(f"`{fix}`")


def test_no_command_gives_the_help():
    assert "Every day:" in scrimp().stderr.splitlines()


def test_show_and_live_read_one_members_records(tmp_path):
    def say(*words):
        return scrimp(*words, "--home", tmp_path)

    say("demo")
    say("team", "add", "ann")
    assert json.loads(say("live", "--once", "--json").stdout)["requests"] > 0
    assert json.loads(say("live", "--once", "--json", "--user", "ann").stdout) is None
    assert say("show", "1").returncode == 0
    assert "no request or decision" in say("show", "1", "--user", "ann").stderr
    assert "no member 'bob'" in say("show", "--user", "bob").stderr
