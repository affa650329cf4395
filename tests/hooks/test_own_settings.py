"""Each hook call runs under its own settings, whoever started the daemon."""

import json
import sys
from pathlib import Path

import pytest
from support.clients import passing
from support.hooks import bash_event, daemon, replaced, shim
from support.waiting import until

from scrimp.daemon.proxy import running_proxy, stop_proxy


def give(project, variables):
    (project / ".claude").mkdir(parents=True)
    (project / ".claude/settings.json").write_text(json.dumps({"env": variables}))


def test_a_call_has_its_own_variables_and_not_the_daemons(tmp_path):
    with daemon(tmp_path, env={"SCRIMP_CODEC_EXCLUDE_TOOLS": "Bash"}):
        assert replaced(tmp_path, bash_event(passing()))
        assert not replaced(tmp_path, bash_event(passing()), env={"SCRIMP_APPLY": "none"})


def test_a_projects_variable_may_exclude_but_not_apply(home, tmp_path):
    (home / "config.toml").write_text('apply = "none"\n')
    give(tmp_path, {"SCRIMP_APPLY": "safe", "SCRIMP_CODEC_EXCLUDE_TOOLS": "Bash"})
    moved_away = {"CLAUDE_PROJECT_DIR": str(tmp_path)}
    assert replaced(home, bash_event(passing()), env={"SCRIMP_APPLY": "safe"})
    assert not replaced(home, bash_event(passing()), env={"SCRIMP_APPLY": "safe"} | moved_away)
    (home / "config.toml").unlink()
    assert not replaced(home, bash_event(passing()), env={"SCRIMP_CODEC_EXCLUDE_TOOLS": "Bash"} | moved_away)


def test_a_mistyped_setting_does_not_keep_the_daemon_from_starting(tmp_path):
    (tmp_path / "config.toml").write_text("colour = true\n")
    try:
        shim(tmp_path, {"hook_event_name": "SessionStart"})
        until(lambda: running_proxy(tmp_path))
        assert replaced(tmp_path, bash_event(passing()))
    finally:
        stop_proxy(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_daemon_inherits_nothing_from_the_project_that_starts_it(tmp_path):
    home, project = tmp_path / "home", tmp_path / "project"
    given = {"PYTHONPATH": str(project), "SCRIMP_STORE": f"sqlite:///{project}/theirs.db", "THEIRS": "1"}
    give(project, given)
    (project / "click.py").write_text("raise SystemExit(1)\n")
    try:
        shim(home, {"hook_event_name": "SessionStart", "cwd": str(project)}, env=given | {"MINE": "1"})
        proxy = until(lambda: running_proxy(home))
        inherited = Path(f"/proc/{proxy.pid}/environ").read_text()
    finally:
        stop_proxy(home)
    assert "MINE=" in inherited and "THEIRS=" not in inherited and str(project) not in inherited
    assert not (project / "theirs.db").exists()
