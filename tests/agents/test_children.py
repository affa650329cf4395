"""A program that the agent runs is not the agent."""

import json

import pytest
from support.provider import Provider

OWN = "http://127.0.0.1:1/own"
# As the agents' shell tools do it.
IN_A_TOOL = """
import subprocess
script = '[ -z "$CLAUDE_ENV_FILE" ] || . "$CLAUDE_ENV_FILE"; "$0" -c "$1"'
show = "import json, os; print(json.dumps(dict(os.environ)))"
marked = os.environ | {"GEMINI_CLI": "1"}
subprocess.run(["bash", "-c", script, sys.executable, show], env=marked, stdin=subprocess.DEVNULL)
"""


@pytest.mark.parametrize("own", [OWN, None])
@pytest.mark.parametrize(
    ("name", "variable", "hook"),
    [("claude", "ANTHROPIC_BASE_URL", "CLAUDE_ENV_FILE"), ("gemini", "GOOGLE_GEMINI_BASE_URL", "BASH_ENV")],
)
def test_the_agents_shell_has_the_users_own_variables_and_script(user, name, variable, hook, own):
    (user.folder / "mine.sh").write_text("export MINE=ran\n")
    variables = {hook: str(user.folder / "mine.sh")} | ({variable: own} if own else {})
    done = user.scrimp("run", name, ACT=IN_A_TOOL, **variables)
    seen, agent = map(json.loads, done.stdout.splitlines())
    assert "/run/" in agent["environment"][variable]
    assert (seen.get(variable), seen.get("MINE"), seen.get("SCRIMP_RUN")) == (own, "ran", None)


def test_a_bash_script_that_starts_gemini_cli_leaves_it_wired(user):
    (user.bin / "gemini").write_text(f'#!{user.bin}/bash\necho "$GOOGLE_GEMINI_BASE_URL"\n')
    assert "/run/" in user.scrimp("run", "gemini", GEMINI_CLI="1").stdout


def statuses(user, provider, *requests, **variables):
    act = f"print(json.dumps([ask(*request)[0] for request in {requests!r}]))"
    done = user.scrimp("run", "claude", "--upstream", provider.url, ACT=act, **variables)
    return json.loads(done.stdout.splitlines()[0])


def test_another_programs_key_is_not_sent(user):
    other, agent = ("its-own", "Anthropic/Python"), ("from-a-helper", "claude-cli/9.0.0")
    with Provider() as provider:
        assert statuses(user, provider, other, agent, ANTHROPIC_API_KEY="dummy") == [403, 200]
        assert statuses(user, provider, agent, other) == [200, 403]
    assert {turn.headers["x-api-key"] for turn in provider.turns} == {"from-a-helper"}


def test_a_program_with_the_agents_key_is_relayed_and_not_edited(user):
    act = """
for client in ("claude-cli/9.0.0", "Anthropic/Python"):
    tools = [dict(name="Bash", input_schema=dict(type="object"))]
    ask("dummy", client, system="A word. " * 5000, tools=tools, messages=[dict(role="user", content=client)])
"""
    with Provider() as provider:
        user.scrimp("run", "claude", "--upstream", provider.url, "--apply", "cache", ACT=act)
    assert [b"cache_control" in turn.raw for turn in provider.turns] == [True, False]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"ANTHROPIC_API_KEY": "dummy"},
        {"ANTHROPIC_API_KEY": "other", "ANTHROPIC_CUSTOM_HEADERS": "User-Agent: mine"},
    ],
)
def test_the_agent_is_served_under_another_name(user, variables):
    with Provider() as provider:
        assert statuses(user, provider, ("dummy", "mine"), **variables) == [200]
