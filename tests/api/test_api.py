"""The library, through its public names alone."""

import json
import re
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.clients import passing
from support.command import clean_environment
from support.command import scrimp as command
from support.gateway import REF, GatewayClient
from support.provider import Call, Provider

import scrimp
from scrimp import Choice, Level, Scrimp, ScrimpError, YesNo

DOCS = (Path(__file__).parents[2] / "docs/library.md").read_text()
LOG = passing(400, file="rates")
PYTEST = {"tool": "bash", "arguments": {"command": "pytest"}}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "config.toml").write_text('judge.model = "none"\n')
    return tmp_path


@pytest.fixture
def layer(home):
    with Scrimp(home, expand_tool="get_original") as layer:
        yield layer


def python(code, home):
    env = clean_environment(SCRIMP_HOME=str(home))
    done = subprocess.run([sys.executable, "-c", code], env=env, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_result_is_shortened_the_same_each_time_and_expands_exactly(layer, home):
    shown = layer.encode(LOG, **PYTEST, task="Run the tests.")
    ref = REF.search(shown)[0]
    assert len(shown) < len(LOG) / 10 and "400 passed" in shown and "get_original" in shown
    assert layer.expand(ref) == LOG == command("expand", ref, "--home", home).stdout
    assert layer.expand(f"{ref}:2-3", grep="tier_2") == "3:tests/test_rates.py::test_tier_2 PASSED\n"
    with Scrimp(home, apply=()) as later:
        assert later.encode(LOG, **PYTEST) == shown
    assert layer.encode(LOG, "get_original", {"ref": ref}) == LOG
    assert not {"proxy.json", "hook.sock", "judge"} & {path.name for path in home.iterdir()}


def test_without_a_tool_to_recover_with_nothing_is_withheld(home):
    with Scrimp(home) as layer:
        shown = layer.encode(LOG, **PYTEST)
    assert all(f"tier_{n} " in shown for n in range(400))


def test_threads_may_share_one(layer):
    logs = [passing(400, file=f"part{n}") for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        shown = list(pool.map(lambda n: layer.encode(logs[n], **PYTEST, session=str(n)), range(16)))
    assert [layer.expand(REF.search(text)[0]) for text in shown] == logs


def test_transformed_requests_keep_their_prefix_across_restarts_and_reach_the_report(home):
    talk, costs = GatewayClient(), []
    with Provider(lambda request: Call("Bash", {"command": f"pytest {request.number}"})) as provider:
        for step in range(4):
            with Scrimp(home, expand_tool="get_original") as layer:
                headers = {"Content-Type": "application/json", "Content-Length": str(len(talk.body))}
                request = layer.transform("/v1/messages", talk.body, headers)
                sent = urllib.request.Request(f"{provider.url}/v1/messages", request.body, request.headers)
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent) as response:
                    costs.append(request.record(response.status, reply := response.read()))
                with pytest.raises(ScrimpError, match="recorded already"):
                    request.record(200, reply)
            talk.answer(json.loads(reply)["content"], passing(400, file=f"part{step}"))
        assert [bool(REF.search(result)) for result in provider.turns[-1].results] == [True] * 3
    totals = json.loads(command("report", "--json", "--home", home).stdout)["totals"]
    assert totals["requests"] == 4 and totals["cost_usd"] == pytest.approx(sum(costs)) and all(costs)


def test_a_refused_request_comes_again_without_its_new_edit(home):
    talk = GatewayClient()
    talk.answer([{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "pytest"}}], LOG)
    with Scrimp(home, apply=["codec"], expand_tool="get_original") as layer:
        refused = layer.transform("/v1/messages", talk.body)
        refused.record(400, b"{}")
        again = layer.transform("/v1/messages", talk.body)
        again.record(200, b"{}")
    with Scrimp(home, apply=["codec"], expand_tool="get_original") as layer:
        assert refused.body != talk.body == again.body == layer.transform("/v1/messages", talk.body).body


def test_a_body_that_is_not_understood_goes_as_it_is(layer):
    assert layer.transform("/v1/chat/completions?x=1", b"{not json").body == b"{not json"


def test_the_judge_the_router_and_the_guard_answer_as_their_commands_do(layer, home):
    answers = layer.judge("7919", {"prime": YesNo("Is it prime?"), "kind": YesNo("Is it friendly?")})
    assert answers["prime"].clears() and answers["prime"].yes > 0.9 and answers["kind"].abstained

    prompt, model = "commit and push", "claude-opus-5-6"
    route = layer.route(prompt, model)
    printed = json.loads(command("route", prompt, "--model", model, "--json", "--home", home).stdout)
    assert (route.model, route.reason) == (printed["model"], printed["reason"]) and route.model != model
    assert layer.route(prompt, model, cached_tokens=150_000).model == model

    assert [layer.guard(one, home).level for one in ("ls", "rm -rf ~")] == [Level.ALLOW, Level.BLOCK]


@pytest.mark.parametrize(
    ("misuse", "said"),
    [
        (lambda layer: layer.expand("r000000000000000"), "no original"),
        (lambda layer: layer.expand("../scrimp.db"), "not a reference"),
        (lambda layer: layer.transform("/v1/embeddings", b"{}"), "knows no API"),
        (lambda layer: layer.transform("/v1/messages", {"messages": []}), "must be bytes"),
        (lambda layer: layer.transform("/v1/messages", b"{}").record(200, "{}"), "reply must be bytes"),
        (lambda layer: layer.encode(LOG, "bash", '{"command": "pytest"}'), "json.loads"),
        (lambda layer: layer.encode(LOG.encode(), **PYTEST), "must be text"),
        (lambda layer: layer.judge("7", YesNo("Is it prime?")), "under a key"),
        (lambda layer: layer.judge("7", {"kind": Choice("Which?", ["odd", "even"])}), "mapping of labels"),
        (lambda layer: layer.judge("7", {"kind": Choice("Which?", {})}), "mapping of labels"),
        (lambda _: Scrimp(apply="safe,keepalive"), "only the proxy can apply keepalive"),
        (lambda _: Scrimp(apply=["all"]), "unknown feature"),
    ],
)
def test_misuse_is_named(layer, misuse, said):
    with pytest.raises(ScrimpError, match=said):
        misuse(layer)


def test_importing_the_package_loads_nothing_else(home):
    assert (
        python("import sys, scrimp; print([n for n in sys.modules if 'scrimp' in n])", home) == "['scrimp']\n"
    )


def test_the_docs_name_all_that_is_public_and_their_first_example_runs(home):
    methods = [name for name in vars(Scrimp) if not name.startswith("_")]
    assert [name for name in (*scrimp.__all__, *methods) if not re.search(rf"`{name}\b", DOCS)] == []
    assert all(getattr(scrimp, name) for name in scrimp.__all__)
    code, printed = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", DOCS, re.DOTALL).groups()
    assert python(code, home) == printed
