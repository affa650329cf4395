"""Which upstream a launch gets, and which are refused before anything starts."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
from support.provider import Provider
from support.proxy import Proxy

BODY = {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi."}]}


def test_a_gateway_on_the_proxys_usual_port_stays_the_upstream(new_user):
    with Provider(check=False) as gateway:
        own = {"SCRIMP_PORT": str(gateway.port), "ANTHROPIC_BASE_URL": gateway.url}
        told = json.loads(new_user.scrimp("inject", "claude", "--json", **own).stdout)
        new_user.ask(**own)
    assert gateway.url in told["proxy"] and told["url"] != gateway.url
    assert len(gateway.turns) == 1


def test_a_gateway_that_is_down_is_not_taken_for_the_proxy(new_user):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own = {"SCRIMP_PORT": str(port), "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}/team"}
    done = new_user.scrimp("run", "claude", **own)
    assert done.returncode == 1 and f"nothing answers on port {port}" in done.stderr


def test_an_agent_that_points_at_scrimp_up_keeps_that_proxys_upstream(new_user):
    with Provider() as gateway, Proxy(new_user.home, f"{gateway.url}/team/v1") as proxy:
        assert proxy.post("/v1/messages", BODY).status == 200
        new_user.ask(ANTHROPIC_BASE_URL=proxy.url, SCRIMP_UPSTREAMS_ANTHROPIC=f"{gateway.url}/other")
        looped = new_user.scrimp("run", "claude", "--upstream", proxy.url)
    assert [turn.path for turn in gateway.turns] == ["/team/v1/messages"] * 2
    assert "scrimp's own proxy" in looped.stderr


@pytest.mark.parametrize("command", [["up"], ["run", "claude"]], ids=["up", "run"])
@pytest.mark.parametrize(
    ("tail", "problem"),
    [(":1/a?key=hush", "has a query"), (":1/v1/messages", "endpoint"), (":x", "not a URL")],
)
def test_an_upstream_in_the_settings_that_cannot_be_right_is_refused(new_user, command, tail, problem):
    done = new_user.scrimp(*command, SCRIMP_UPSTREAMS_OPENAI=f"http://127.0.0.1{tail}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "upstreams.openai" in done.stderr and problem in done.stderr and "hush" not in done.stderr


def test_up_is_not_its_own_upstream(new_user):
    done = new_user.scrimp("up", "--port", 1, "--upstream", "http://localhost:1")
    assert done.returncode == 1 and "the proxy's own" in done.stderr


def test_the_background_proxy_lends_its_upstreams_to_nobody(new_user):
    with Provider() as default, Provider() as own:
        new_user.home.mkdir()
        (new_user.home / "config.toml").write_text(f'[upstreams]\nanthropic = "{default.url}"\n')
        new_user.ask(SCRIMP_UPSTREAMS_ANTHROPIC=own.url)
        address = f"127.0.0.1:{new_user.proxy()['port']}"
        new_user.ask(SCRIMP_UPSTREAMS_ANTHROPIC=own.url, ANTHROPIC_BASE_URL=f"http://{address}")
        with closing(HTTPConnection(address, timeout=60)) as by_hand:
            by_hand.request("POST", "/v1/messages", json.dumps(BODY), {"x-api-key": "dummy"})
            reply = by_hand.getresponse()
            assert reply.status == 400 and b"scrimp up" in reply.read()
    assert (len(default.turns), len(own.turns)) == (0, 2)
