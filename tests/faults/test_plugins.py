"""Installed packages that crash, in a real proxy. Each error quotes the text that it was given."""

import json

import pytest
from support.clients import Anthropic, Chat, build_log
from support.proxy import SHORTENING

LOG = build_log()
PLUGIN = """
import sys
from scrimp.core.plugins import hookimpl
from scrimp.providers.openai import OpenAIChat

class Codec:
    name, largest = "fragile", 10**6

    def folds(self, reading, focus):
        if "CANARY exit" in reading.text:
            sys.exit(reading.text)
        if "CANARY raise" in reading.text:
            raise ValueError(reading.text)
        return [None] if "CANARY nonsense" in reading.text else []

# No plugin can add a dialect, so this one breaks a built-in one.
def message(self, item, raw, read=OpenAIChat.message):
    if b"CANARY message" in raw:
        raise ValueError(raw)
    return read(self, item, raw)

def read_event(self, reply, event):
    raise ValueError(f"CANARY {event}")

OpenAIChat.message, OpenAIChat.read_event = message, read_event

@hookimpl
def register_codecs(add):
    add(Codec())
"""


@pytest.fixture
def proxy(proxy_for, tmp_path):
    package = tmp_path / "site" / "fragile-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: fragile\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[scrimp]\nfragile = fragile\nabsent = no_such_module\n")
    (package.parent / "fragile.py").write_text(PLUGIN)
    proxy = proxy_for(*SHORTENING, plugins=package.parent)
    yield proxy
    assert "plugin absent cannot be loaded" in proxy.log
    assert "CANARY" not in proxy.log


def test_a_crashing_codec_costs_only_its_own_folds(proxy, provider):
    client = Anthropic(proxy, provider)
    for seed, how in enumerate(("raise", "exit", "nonsense")):
        assert client.run(f"CANARY {how}\n{build_log(seed=seed)}", f"make {seed}").startswith("[scrimp: ")
    reasons = [one["reason"] for one in proxy.decisions("codec") if one["decider"] == "fragile"]
    assert reasons == ["codec_failed", "codec_failed", "codec_switched_off"]


def test_a_crashing_dialect_never_changes_a_prefix_nor_fails_a_reply(proxy, provider):
    client = Chat(proxy, provider)
    assert client.run(LOG).startswith("[scrimp: ")
    assert "unrecorded" not in proxy.log
    client.history[-1], sent = client.words("CANARY message"), len(provider.requests)
    answer = proxy.post(client.path, client.body())
    assert (answer.status, len(provider.requests)) == (503, sent)
    assert "CANARY" not in json.dumps(answer.json)
    assert [one.fault for one in proxy.exchanges()] == [None, None, "internal_error"]
