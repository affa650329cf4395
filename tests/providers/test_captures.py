"""Requests captured from the real agents, where the shared data is at hand."""

import gzip
import json

import pytest
from support.paths import needs_shared, shared_files
from support.provider import Provider, Raw
from support.proxy import SHORTENING, Proxy

CAPTURES = shared_files("captures/*.jsonl.gz")
pytestmark = [
    needs_shared,
    pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name.partition(".")[0]),
]


def replayed(capture, home, *options):
    """Each body, beside what arrived."""
    rows = [json.loads(line) for line in gzip.decompress(capture.read_bytes()).splitlines()]
    rows = [row for row in rows if "upgrade" not in map(str.lower, row["headers"])]
    with Provider(check=False) as provider, Proxy(home, provider.url, *options) as proxy:
        provider.respond = lambda request: provider.requests.append(request) or Raw(b"{}")
        for row in rows:
            skipped = ("host", "content-length", "content-encoding", "transfer-encoding")
            headers = {name: value for name, value in row["headers"].items() if name.lower() not in skipped}
            assert (
                proxy.request(row["method"], row["path"], (row["body"] or "").encode(), headers).status == 200
            )
        assert [exchange.fault for exchange in proxy.exchanges() if exchange.fault] == []
    return [
        ((row["body"] or "").encode(), request.wire)
        for row, request in zip(rows, provider.requests, strict=True)
    ]


def history(body):
    def plain(value):
        if isinstance(value, list):
            is_one_text = len(value) == 1 and isinstance(value[0], dict) and value[0].get("type") == "text"
            return value[0]["text"] if is_one_text else [plain(item) for item in value]
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items() if key != "cache_control"}
        return value

    request = json.loads(body or "{}")
    return [
        plain(item)
        for item in request.get("messages") or request.get("input") or request.get("contents") or []
    ]


def test_each_arrives_byte_for_byte_with_nothing_applied(capture, tmp_path):
    assert all(sent == arrived for sent, arrived in replayed(capture, tmp_path))


def test_whatever_prefix_the_agent_kept_is_kept(capture, tmp_path):
    pairs = [(history(sent), history(arrived)) for sent, arrived in replayed(capture, tmp_path, *SHORTENING)]
    for at, (sent, arrived) in enumerate(pairs):
        for earlier_sent, earlier_arrived in pairs[:at]:
            shared = next(
                (n for n, (a, b) in enumerate(zip(sent, earlier_sent, strict=False)) if a != b), None
            )
            shared = min(len(sent), len(earlier_sent)) if shared is None else shared
            assert arrived[:shared] == earlier_arrived[:shared]
    assert any(sent != arrived for sent, arrived in pairs) or "aider" in capture.name
