"""The manual's links resolve, the names in it exist, and its examples do what it says."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt
from support.command import scrimp

from scrimp.cli.app import main
from scrimp.core.features import Feature
from scrimp.core.settings.load import validate

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WRITTEN = [page for page in MANUAL if page.name != "reference.md"]
MARKDOWN = MarkdownIt("commonmark").enable("table")


def tokens(page):
    blocks = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    found = tokens(page)
    titles = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    for token in tokens(page):
        if token.type in ("link_open", "image"):
            yield token.attrs.get("href") or token.attrs["src"]
        elif token.type in ("html_block", "html_inline"):
            yield from re.findall(r'(?:src|srcset|href)="([^"]+)"', token.content)


def blocks(*languages):
    fences = (token for page in WRITTEN for token in tokens(page) if token.type == "fence")
    return [fence.content for fence in fences if fence.info in languages]


def code():
    """Every span of code in the text, and every line of a shell example."""
    spans = [token.content for page in WRITTEN for token in tokens(page) if token.type == "code_inline"]
    lines = (line for block in blocks("sh", "console") for line in block.splitlines())
    return [*spans, *(line.removeprefix("$ ").partition(" #")[0] for line in lines)]


def sessions():
    """Each `$ scrimp ...` of the console examples, with what it prints."""
    found = (re.findall(r"^\$ scrimp (.*)\n((?:[^$].*\n)*)", block, re.M) for block in blocks("console"))
    return [pytest.param(command, printed, id=command) for pairs in found for command, printed in pairs]


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if "://" not in link and not resolves(link)] == []


def test_the_readme_leads_to_every_page_and_each_feature_has_a_section():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert linked >= set(MANUAL[1:])
    assert anchors(ROOT / "docs/features.md") >= {feature.value for feature in Feature}


def test_the_commands_and_their_options_exist():
    def exists(words):
        command = main
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
        if command is None:
            return False
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        return {word for word in words if word.startswith("--")} <= {*known, "--help"}

    lines = [line for line in code() if line.startswith("scrimp ")]
    assert lines and [line for line in lines if not exists(shlex.split(line.split(" -- ")[0])[1:])] == []


def test_the_settings_exist():
    known = set(re.findall(r"^\| `(\w+\.\w+)`", (ROOT / "docs/reference.md").read_text("utf-8"), re.M))
    sections = "|".join({key.split(".")[0] for key in known})
    named = {span for span in code() if re.fullmatch(rf"({sections})\.(?!(py|log)$)\w+", span)}
    assert named and named - known == set()


def test_the_scripts_and_tests_exist():
    text = "\n".join(code())
    scripts = set(re.findall(r"\b(?:bench|examples|fuzz|deploy)/\S+\.\w+", text))
    assert scripts and [script for script in scripts if not (ROOT / script).exists()] == []
    files = list(ROOT.glob("tests/**/test_*.py"))
    defined = {name for file in files for name in re.findall(r"def (test_\w+)", file.read_text("utf-8"))}
    assert set(re.findall(r"^test_[\w.]+$", text, re.M)) - defined - {file.name for file in files} == set()


def test_the_examples_of_settings_are_valid():
    assert [validate(tomllib.loads(block), "the manual") for block in blocks("toml")]


@pytest.mark.parametrize(("command", "printed"), sessions())
def test_a_console_example_prints_what_is_shown(command, printed, tmp_path):
    project = tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    log = "".join(f"tests/test_rates.py::test_tier_{n} PASSED\n" for n in range(400)) + "400 passed\n"
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "pytest -v"}}
    messages = [
        {"role": "user", "content": "Run the tests."},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": log}]},
    ]
    (project / "request.json").write_text(json.dumps({"model": "claude-opus-5-6", "messages": messages}))

    done = scrimp(*shlex.split(command), cwd=project, env={"HOME": str(tmp_path)})
    # Another program may hold the usual port, and then the next free one is given.
    shown, is_cut, _ = printed.partition("...\n")
    output = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8787", re.sub(r" --port \d+", "", done.stdout))
    assert (output[: len(shown)] if is_cut else output) == shown, done.stderr
