"""What `scrimp run --prompt` puts on an agent's command line."""

import json
import os
import sys

import pytest
from support.command import scrimp
from support.routing import HAIKU, OPUS

EASY, HARD = "Where is the limit set?", "Implement OAuth login, then add tests."


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "config.toml").write_text("port = 0\n")
    yield folder
    scrimp("stop", "--home", folder)


@pytest.fixture
def launch(home, provider, tmp_path):
    def arguments_given(agent, *options, **env):
        program = tmp_path / agent
        program.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))\n")
        program.chmod(0o755)
        unset = [
            name for name in os.environ if name.startswith(("ANTHROPIC", "OPENAI", "TYPESAFE", "CLAUDE"))
        ]
        env = dict.fromkeys(unset, "") | {"PATH": str(tmp_path), "HOME": str(tmp_path), **env}
        ours = ["--home", home, "--upstream", provider.url]
        done = scrimp("run", agent, *ours, *options, env=env, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return arguments_given


def models_in(arguments):
    return [word.removeprefix("--model=") for word in arguments if word.startswith("--model")]


@pytest.mark.parametrize(
    ("agent", "prompt", "env", "models"),
    [
        ("claude", EASY, {}, [HAIKU]),
        ("claude", HARD, {}, []),
        ("claude", "Use opus. What is it?", {}, [OPUS]),
        (
            "claude",
            "Use haiku. Implement OAuth login, then add tests.",
            {"SCRIMP_ROUTE_EXCLUDE": "*haiku*"},
            [],
        ),
        ("claude", EASY, {"ANTHROPIC_MODEL": "sonnet"}, [HAIKU]),
        ("claude", EASY, {"ANTHROPIC_MODEL": "house-model"}, []),
        ("claude", EASY, {"ANTHROPIC_MODEL": "us.anthropic.claude-opus-5-6-v1:0"}, []),
        ("opencode", EASY, {"OPENAI_API_KEY": "dummy"}, ["openai/gpt-6-luna"]),
        ("opencode", EASY, {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}, []),
        ("gemini", EASY, {}, []),
    ],
)
def test_the_model_is_given_in_the_agents_own_names(launch, agent, prompt, env, models):
    arguments = launch(agent, "--prompt", prompt, **env)
    assert models_in(arguments) == models
    assert any(word.endswith(prompt) for word in arguments)


def test_the_users_flag_and_observing_leave_the_model_alone(launch):
    assert models_in(launch("claude", "--prompt", EASY, "--", "--model=sonnet")) == ["sonnet"]
    assert models_in(launch("claude", "--prompt", EASY, "--observe")) == []


def test_a_missing_agent_is_one_line(tmp_path):
    done = scrimp("run", "codex", "--prompt", EASY, "--home", tmp_path, env={"PATH": str(tmp_path)})
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "not on your PATH" in done.stderr
