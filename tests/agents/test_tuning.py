"""What the presets change in an agent's own settings, and what they leave to the user."""

import json
from pathlib import Path

import pytest
from support.rig import write

from scrimp.agents.base import Arguments, CompactionCost, Invocation
from scrimp.agents.launch import Launch
from scrimp.agents.registry import agent_named
from scrimp.agents.tuning import cheapest_point, tuned
from scrimp.build import default_run
from scrimp.core.features import Feature
from scrimp.core.settings import Settings, Upstreams
from scrimp.core.usage import Rates

LIMIT, WAIT = "model_auto_compact_token_limit", "features.code_mode.default_exec_yield_time_ms"
ON_A_KEY = {".codex/auth.json": {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy"}}
LOGGED_IN = {".codex/auth.json": {"auth_mode": "chatgpt", "OPENAI_API_KEY": "dummy", "tokens": {}}}


@pytest.fixture
def given(user, monkeypatch):
    """Gives the settings that a launch hands the agent. Files are named from the user's home."""
    monkeypatch.setenv("HOME", str(user.folder))
    monkeypatch.setenv("PATH", str(user.bin))

    def given(name, preset, *arguments, files=(), **variables):
        for path, text in dict(files).items():
            write(user.folder / path, text if isinstance(text, str) else json.dumps(text))
        agent, invocation = agent_named(name), Invocation(Arguments(arguments), variables, user.project)
        settings = Settings(apply=(preset,))
        launch = tuned(Launch(agent, invocation, agent.choices(invocation), settings, user.home))
        run = launch.describe(launch.recovery(None), Upstreams())
        wiring = agent.wire(invocation, launch.endpoint("http://127.0.0.1:1", run))
        if name == "codex":
            return dict(pair.split("=", 1) for pair in wiring.arguments.values("-c"))
        file = {"claude": "settings.json", "omp": "window.yml", "hermes": "config.yaml"}[name]
        return json.loads(wiring.files.get(file, "{}"))

    return given


def test_the_point_is_later_where_reads_are_cheaper_or_a_compaction_is_dearer():
    usual, cost = Rates(1, 0.05, 1.25, 2, 5), CompactionCost()
    point = cheapest_point(usual, cost)
    assert cheapest_point(usual.times(1e-6), cost) == point
    assert cheapest_point(Rates(1, 0.1, 1.25, 2, 5), cost) < point
    assert cheapest_point(usual, cost._replace(reread=40_000)) > point


def test_claude_code_gets_a_window_and_short_skills_under_max_alone(given):
    assert given("claude", "safe") == given("claude", "auto") == {}
    settings = given("claude", "max", "--settings", '{"theme": "dark"}')
    assert 180_000 < settings.pop("autoCompactWindow") < 220_000
    assert settings == {"theme": "dark", "skillListingMaxDescChars": 120}


def test_the_window_follows_the_models_prices(given):
    usual, dear_reads, stepped = (
        given("claude", "window", "--model", model)["autoCompactWindow"]
        for model in ("opus[1m]", "claude-opus-4-6", "claude-haiku-5-5")
    )
    assert usual > dear_reads > stepped == 90_000 + 33_000
    assert given("claude", "window", "--model", "unheard-of") == {}


@pytest.mark.parametrize(
    ("arguments", "settings", "variables"),
    [
        (["--autocompact", "auto"], {}, {}),
        ([], {"autoCompactWindow": 500_000}, {}),
        ([], {"modelSettings": {"claude-opus-5-6": {"autoCompactWindow": 500_000}}}, {}),
        ([], {"autoCompactEnabled": False}, {}),
        ([], {"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "70"}}, {}),
        ([], {}, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "500000"}),
    ],
)
def test_claude_codes_user_wins(given, arguments, settings, variables):
    files = {"project/.claude/settings.json": settings | {"skillListingMaxDescChars": 900}}
    assert given("claude", "max", *arguments, files=files, **variables) == {}


def test_codex_stays_under_the_price_step_on_a_key_alone(given):
    assert LIMIT not in given("codex", "auto", files={".codex/auth.json": "{broken"})
    assert LIMIT not in given("codex", "auto", files=LOGGED_IN)
    assert given("codex", "auto", "exec", CODEX_API_KEY="dummy")[LIMIT] == "244800"
    assert int(given("codex", "max")[LIMIT]) < 170_000
    assert given("codex", "auto", "-m", "gpt-6.2-sol", files=ON_A_KEY)[LIMIT] == "244800"
    assert LIMIT not in given("codex", "auto", "-m", "gpt-5.3-codex")  # which has one price
    assert given("codex", "safe").keys().isdisjoint({LIMIT, WAIT})


@pytest.mark.parametrize("file", [".codex/config.toml", "project/.codex/config.toml"])
@pytest.mark.parametrize("key", [LIMIT, "model_context_window"])
def test_codexs_user_wins(given, file, key):
    files = ON_A_KEY | {file: f"{key} = 800000\nfeatures.code_mode = true\n"}
    assert given("codex", "max", files=files).keys().isdisjoint({LIMIT, WAIT})


def test_only_a_codex_that_knows_the_setting_is_told_to_wait(given, monkeypatch):
    assert given("codex", "auto")[WAIT] == "240000"
    assert WAIT not in given("codex", "auto", "--enable", "code_mode")
    monkeypatch.setenv("CODEX_VERSION", "0.99.0")
    assert WAIT not in given("codex", "auto")


@pytest.mark.parametrize(
    ("name", "file", "section", "key"),
    [
        ("omp", ".omp/agent/config.yml", "compaction", "thresholdPercent"),
        ("hermes", ".hermes/config.yaml", "compression", "threshold"),
    ],
)
def test_other_agents_get_a_point_unless_their_user_has_one(given, name, file, section, key):
    model = ["--model", "anthropic/claude-sonnet-5-6"]
    assert section in given(name, "max", *model)
    assert section not in given(name, "max", *model, files={file: {section: {key: 0.6}}})


def test_the_launch_says_where_the_agent_will_compact(user):
    options = ["--apply", "max", "--upstream", "http://127.0.0.1:9"]
    assert "Claude Code will compact near 1" in user.scrimp("run", "claude", *options).stderr
    assert "as usual, since it has no setting" in user.scrimp("run", "aider", *options).stderr


def test_a_proxy_without_a_launcher_leaves_those_parts_out():
    applied = default_run(Path("home"), Settings(apply=("max",))).apply
    assert applied == {Feature.CODEC, Feature.TOOL_GATE, Feature.CACHE, Feature.KEEPALIVE}
