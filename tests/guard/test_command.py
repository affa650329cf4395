"""`scrimp guard` as people and programs call it. The commands that it is given are never run."""

import json
import subprocess

import pytest
from support.command import scrimp

OWN_RULE = '[[guard.rules]]\nid = "ship"\nmatch = "ship prod"\nreason = "ships to production"\n'


@pytest.fixture
def project(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


def guard(folder, *args, **options):
    return scrimp("guard", "--home", folder.parent / "home", *args, cwd=folder, **options)


def test_each_input_line_gets_one_output_line(project):
    lines = [
        (b'\xef\xbb\xbf{"command": "rm -rf build"}\r', "allow"),
        (b'{"command": "rm -rf /", "id": 7}', "block"),
        (b"not json", "warn"),
        (b"", "warn"),
        (b'{"command": 3}', "warn"),
        (b"\xff\xfe", "warn"),
        ('{"command": "echo a\u2028b"}'.encode(), "allow"),
        (b'{"command": "git stash drop"}', "warn"),
    ]
    result = guard(project, "--json", "-", stdin=b"\n".join(line for line, _ in lines), text=False)
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 0
    assert [answer["verdict"] for answer in answers] == [verdict for _, verdict in lines]
    assert "line 3" in answers[2]["reason"]


def test_a_person_gets_one_line_and_an_exit_status_and_nothing_runs(project):
    blocked = guard(project, "git reset --hard")
    assert blocked.stdout == "block  discards every uncommitted change  [git.reset-hard]\n"
    assert blocked.returncode == 4
    assert guard(project, "touch a $(touch b)").returncode == 0
    assert list(project.iterdir()) == []


def test_a_project_file_may_add_rules(project):
    (project / ".scrimp.toml").write_text(OWN_RULE, encoding="utf-8-sig", newline="\r\n")
    assert json.loads(guard(project, "--json", "ship prod").stdout)["rule"] == "ship"


@pytest.mark.parametrize(
    "table",
    [
        '[guard]\nallow_commands = ["rm ..."]',
        '[guard]\nallow_rules = ["*"]',
        "[guard]\ntrust_worktrees = true",
        OWN_RULE + 'verdict = "allow"',
    ],
)
def test_a_project_file_may_not_allow(project, table):
    (project / ".scrimp.toml").write_text(table)
    result = guard(project, "rm -rf /")
    assert (result.returncode, result.stdout) == (1, "")
    assert ".scrimp.toml" in result.stderr


def test_a_real_linked_worktree_is_told_from_its_main_checkout(project):
    git = ["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for args in (["init"], ["commit", "--allow-empty", "-m", "a"], ["worktree", "add", "../linked"]):
        subprocess.run([*git, *args], check=True, capture_output=True)
    (project.parent / "home/config.toml").write_text("[guard]\ntrust_worktrees = true")
    assert guard(project.parent / "linked", "git reset --hard").returncode == 0
    assert guard(project, "git reset --hard").returncode == 4
