"""The judge's health, its role in oh-my-pi, and its skill."""

import os
import signal
import tomllib

import pytest
from support.command import scrimp
from support.hooks import HookUser, last_decision
from support.judge import write_toy_model
from support.waiting import until

from scrimp.core.questions import Choice
from scrimp.core.settings import load_settings
from scrimp.judge.client import JudgeClient


@pytest.fixture
def with_judge(agent, tmp_path_factory):
    def configure(more="", model=None, **gates):
        model = model or write_toy_model(tmp_path_factory.mktemp("toy"))
        agent.configure(f"{more}\n[judge]\nport = 0\nmodel = '{model}'\n", **{"health": "apply"} | gates)
        return JudgeClient(agent.home, load_settings(agent.home).judge)

    yield configure
    scrimp("judge", "stop", "--home", agent.home)


def settled(judge):
    return until(lambda: (info := judge.info()) and (info.loaded or info.startup_error) and info)


def test_a_prompt_starts_the_judge_again_and_the_role_follows_it(agent, with_judge):
    judge = with_judge("judge_role = true")
    agent.prompt()
    first = settled(judge)
    assert agent.stop() == {"systemMessage": "scrimp has started the judge"}
    token = (agent.home / "judge/token").read_text()
    assert agent.send_as_omp("prompt") == {"judge_url": first.url, "judge_token": token}
    judge.ask("my invoice", {"topic": Choice("Topic?", {"billing": None, "music": None})})
    until(lambda: last_decision(agent.home).kind == "judge")
    assert agent.send_as_omp("stop")["notice"].startswith("scrimp answered topic: billing (")

    os.kill(first.pid, signal.SIGKILL)  # this test's own, by way of the hook
    until(lambda: not judge.info())
    agent.prompt()
    second = settled(judge)
    assert second.pid != first.pid and agent.send_as_omp("prompt")["judge_url"] == second.url


@pytest.mark.parametrize("model", ["none", "/no/such/folder"])
def test_a_judge_without_a_model_is_not_given_the_role(agent, with_judge, model):
    judge = with_judge("judge_role = true", model)
    agent.prompt()
    settled(judge)
    assert agent.send_as_omp("prompt") == {}


def test_observing_starts_nothing(agent, with_judge):
    judge = with_judge(health="observe")
    agent.prompt()
    assert agent.stop() == {"systemMessage": "scrimp would have started the judge"} and not judge.info()


def test_the_judge_picks_among_the_notes_that_share_words(agent, with_judge):
    judge = with_judge(notes="apply")
    for name, title in {"one": "late orders: invoice refund", "two": "late orders: song play"}.items():
        (agent.project / f"{name}.md").write_text(title)
    for number in range(30):
        (agent.project / f"other{number}.md").write_text("rain")
    agent.prompt()
    settled(judge)
    assert agent.prompt("late orders, billing").endswith("request: `one.md`.")
    assert agent.recorded("notes").decider != "rules"


def test_the_skill_and_the_role_come_only_when_asked_for_and_go_again(tmp_path):
    user = HookUser(tmp_path)
    (user.folder / ".omp/agent").mkdir(parents=True)

    def state():
        settings = user.home / "config.toml"
        gates = tomllib.loads(settings.read_text())["gates"] if settings.exists() else {}
        return len(list(user.folder.rglob("SKILL.md"))), gates

    user.scrimp("setup")
    assert "SKILL.md" in user.scrimp("setup", "--judge", "--dry-run") and state() == (0, {})
    user.scrimp("setup", "--judge-role")
    user.scrimp("setup")
    assert state() == (2, {"health": "apply", "judge_role": True})
    user.scrimp("setup", "--no-judge")
    assert state() == (0, {"health": "off", "judge_role": False})
    assert "is for omp" in user.scrimp("setup", "claude", "--judge-role", status=1)
    user.scrimp("setup", "--judge")
    user.scrimp("uninstall")
    assert user.files() == {} and not (user.home / "judge").exists()
