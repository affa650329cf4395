"""Launches that share a proxy are each routed, judged and priced under their own settings."""

import os
import sys
from contextlib import closing

import pytest
from support.command import scrimp
from support.routing import HAIKU, OPUS, SONNET, ScriptedJudge

from scrimp.store.store import Store

# It stands in for an agent: it sends its last argument as a prompt, and prints the model that answered.
AGENT = """#!{python}
import json, os, sys, urllib.request
body = {{"model": "{model}", "max_tokens": 100, "messages": [{{"role": "user", "content": sys.argv[-1]}}]}}
body["tools"] = [{{"name": "Bash", "input_schema": {{"type": "object"}}}}]
request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
print(json.load(urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(request))["model"])
"""


@pytest.fixture
def launch(provider, tmp_path):
    home = tmp_path / "home"
    (tmp_path / "claude").write_text(AGENT.format(python=sys.executable, model=SONNET))
    (tmp_path / "claude").chmod(0o755)

    def launch(prompt, *options, **variables):
        env = {name: "" for name in os.environ if name.startswith(("ANTHROPIC", "CLAUDE"))}
        env |= {"PATH": str(tmp_path), "HOME": str(tmp_path), "SCRIMP_PORT": "0", **variables}
        ours = ["--home", home, "--upstream", provider.url, "--apply", "route", *options]
        done = scrimp("run", "claude", *ours, "--", prompt, env=env, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    yield launch
    scrimp("stop", "--home", home)


def test_each_launch_has_its_own_judge_key_and_rules(launch):
    named = {"SCRIMP_JUDGE_KEY_VARIABLE": "JUDGE_KEY"}
    with ScriptedJudge() as first, ScriptedJudge() as second:
        higher = {"SCRIMP_ROUTE_GO_HIGHER": "true"}
        assert launch("{strong} 1", "--judge-url", first.url, JUDGE_KEY="one", **named, **higher) == OPUS
        assert launch("{strong} 2", "--judge-url", second.url, JUDGE_KEY="two", **named) == SONNET
        assert launch("{fast} 3", "--judge-url", second.url, **named) == SONNET  # it has no key
        assert launch("What is LIMIT?") == HAIKU
    keys = [[headers["authorization"] for headers, _ in judge.asked] for judge in (first, second)]
    assert keys == [["Bearer one"], ["Bearer two"]]


def test_a_launch_reaches_its_judge_through_its_own_web_proxy(launch, judge):
    launch("Start the proxy.")
    env = {"http_proxy": judge.url, "no_proxy": "", "NO_PROXY": "", "SCRIMP_TRUSTED_NETWORK": "true"}
    assert launch("{fast}", "--judge-url", "http://judge.invalid", **env) == HAIKU


def test_a_later_launch_has_the_prices_of_its_day_and_survives_a_bad_catalogue(launch, tmp_path):
    launch("Start the proxy.")
    prices = f'[pricing.models]\n"{SONNET}" = {{input = 0, output = 0}}\n'
    (tmp_path / "home/config.toml").write_text(prices + '[route]\nfast = ["no-such-model"]\n')
    assert launch("What is LIMIT?") == SONNET
    with closing(Store(tmp_path / "home")) as store:
        assert [one.cost_usd > 0 for one in store.ledger.exchanges("local")] == [True, False]
