"""Codex behaves under `scrimp run` as it does without it."""

import base64
import json
import re
import time

import pytest
from support.provider import Call, Say
from support.rig import KEY, Rig, write

pytestmark = pytest.mark.e2e

NOISY = Call("exec", 'text((await tools.exec_command({cmd: "sh noisy.sh 600"})).output);')


@pytest.fixture
def rig(tmp_path):
    with Rig("codex", tmp_path) as rig:
        yield rig


def expand(request):
    ref = re.search(r"r\d{15}", request.results[-1])[0]
    return Call("exec", f'text(await tools.mcp__scrimp__expand({{ref: "{ref}", grep: "tier_300"}}));')


def configure(rig, text):
    path = rig.user_home / ".codex/config.toml"
    return write(path, path.read_text() + text)


def test_the_users_own_provider_keeps_its_path_key_and_query(rig):
    provider = f"""model_provider = "mine"
[model_providers.mine]
name = "mine"
base_url = "{rig.provider.url}/api/v4"
env_key = "MY_KEY"
query_params = {{api-version = "7"}}
"""
    config = configure(rig, provider)
    rig.provider.script = [NOISY, expand]
    rig.run("-c", "model_reasoning_effort=high", "exec", "Test it.", upstream=False, env={"MY_KEY": "mine"})
    last = rig.provider.turns[-1]
    assert (last.path, last.headers["authorization"]) == ("/api/v4/responses?api-version=7", "Bearer mine")
    assert last.body["reasoning"]["effort"] == "high"
    assert "tier_300" not in last.results[0] and "tier_300" in last.results[1]
    assert provider in config.read_text() and "scrimp" not in config.read_text()


def test_a_chatgpt_log_in_passes_through_with_its_compressed_bodies(rig):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}
    claims = json.dumps({"exp": 4102444800, "https://api.openai.com/auth": account})
    token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.x"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    log_in = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now}
    write(rig.user_home / ".codex/auth.json", json.dumps(log_in))
    configure(rig, f'chatgpt_base_url = "{rig.provider.url}/backend-api/"\n')
    rig.provider.script = [NOISY]
    rig.run("exec", "Test it.", env={"CODEX_API_KEY": None})
    first, last = rig.provider.turns
    assert first.headers["content-encoding"] == "zstd" and last.headers["authorization"] == f"Bearer {token}"
    assert "[scrimp: " in last.results[0]


def test_a_session_begun_without_scrimp_can_be_resumed_with_it(tmp_path):
    with Rig("codex", tmp_path, check=False) as rig:  # the recovery tool is new to the session
        rig.execute(
            "codex", "exec", "-c", f'openai_base_url="{rig.provider.url}/v1"', "Remember the pelican."
        )
        rig.run("exec", "resume", "--last", "What was it?")
        assert "pelican" in rig.provider.turns[-1].text


def test_an_interactive_session_recovers_without_asking(rig):
    write(rig.user_home / ".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": KEY}))
    configure(rig, f'[projects."{rig.project}"]\ntrust_level = "trusted"\n')
    rig.provider.script = {"task": [NOISY, expand, Say("Pelican.")]}
    with rig.terminal() as terminal:
        terminal.enter(rig.run_command("--no-alt-screen", "Test it. [[task]]"))
        terminal.expect("Pelican.")
        terminal.type("/quit", "\r")
        terminal.expect("resume with `scrimp run codex")
    assert any("tier_300" in result for turn in rig.provider.turns for result in turn.results[1:])
