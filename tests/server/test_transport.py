"""Bytes, headers and streams, whatever they hold."""

import gzip
import http.client
import json
import socket
import threading
from contextlib import closing

import pytest
from support.clients import Anthropic, Chat, Responses, build_log
from support.command import scrimp
from support.provider import Raw, Say, Usage
from support.proxy import Proxy

from scrimp.core import usage
from scrimp.core.exchanges import Fault, Metering

STREAM = {"content-type": "text/event-stream"}
START = {"type": "message_start", "message": {"model": "claude-opus-5-6", "usage": {"input_tokens": 900}}}


def events(*items):
    return "".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items).encode()


def test_unknown_blocks_and_events_are_relayed_not_rebuilt(client, proxy, provider):
    stream = b": comment\r\n\r\n" + events(
        START,
        {"type": "content_block_start", "content_block": {"type": "server_tool_use", "input": {}}},
        {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": '{"q": 1'}},
        {"type": "content_block_start", "content_block": {"type": "tool_search_tool_result"}},
        {"type": "from_the_future", "usage": "not what it was"},
        {"type": "message_stop"},
    )
    provider.queue.append(Raw(stream + b'data: {"usage": \xff\n\n', headers=STREAM))
    assert proxy.post(client.path, client.body()).body == stream + b'data: {"usage": \xff\n\n'
    assert proxy.exchanges()[-1].usage.uncached == 900


def test_a_compressed_reply_stays_compressed_and_is_metered(client, proxy, provider):
    reply = gzip.compress(events(START, {"type": "message_stop"}))
    provider.queue.append(Raw(reply, headers={**STREAM, "content-encoding": "gzip"}))
    assert proxy.post(client.path, client.body(), {"accept-encoding": "gzip"}).body == reply
    assert proxy.exchanges()[-1].usage.uncached == 900


def test_the_clients_headers_pass_and_none_is_added(client, proxy, provider):
    own = {"authorization": "Bearer sk-ant-oat", "anthropic-beta": "oauth-2025-04-20, new", "x-odd": "a=b"}
    proxy.post(client.path, client.body(), own)
    arrived = provider.requests[-1]
    assert arrived.path == "/v1/messages?beta=true"
    assert arrived.headers.items() >= own.items()
    assert arrived.headers.keys() - own.keys() == {
        "host",
        "content-type",
        "content-length",
        "accept-encoding",
    }
    assert proxy.exchanges()[-1].subscription


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "DELETE"])
def test_an_unknown_path_is_relayed(proxy, provider, method):
    body = b"\x00 anything" if method == "POST" else None
    assert proxy.request(method, "/v1/files/a%2Fb?after=x%20y", body).status == 404
    arrived = provider.requests[-1]
    assert (arrived.method, arrived.path, arrived.wire) == (
        method,
        "/v1/files/a%2Fb?after=x%20y",
        body or b"",
    )


def test_a_redirect_is_the_clients_to_follow(client, proxy, provider):
    provider.queue.append(Raw(b"", 307, {"location": f"{provider.url}/elsewhere"}))
    assert proxy.post(client.path, client.body()).status == 307
    assert len(provider.requests) == 1


def test_a_websocket_upgrade_gets_426(proxy, provider):
    answer = proxy.request("GET", "/v1/responses", headers={"connection": "Upgrade", "upgrade": "websocket"})
    assert (answer.status, provider.requests) == (426, [])


@pytest.mark.parametrize("path", ["/health", "/v1/messages", "/anything"])
@pytest.mark.parametrize(
    "foreign", [{"host": "example.com"}, {"origin": "https://example.com"}, {"origin": "null"}]
)
def test_a_foreign_host_or_origin_is_refused(proxy, provider, path, foreign):
    assert (proxy.request("GET", path, headers=foreign).status, provider.requests) == (403, [])


def test_a_stated_length_past_the_limit_is_refused_before_the_body_comes(proxy):
    with proxy.connect() as connection:
        connection.request("POST", "/v1/messages", headers={"content-length": str(65 * 2**20)})
        assert json.load(connection.getresponse())["error"]["type"] == "request_too_large"


def test_a_body_that_is_not_in_its_encoding_is_relayed(proxy, provider, client):
    assert proxy.post(client.path, client.body(), {"content-encoding": "lzma"}).status == 200
    assert proxy.exchanges()[-1].fault is Fault.UNDECODABLE


def test_the_first_byte_comes_at_once_and_leaving_cancels_upstream(tmp_path):
    """This upstream sends one event, and then waits for its connection to be closed."""
    was_closed = threading.Event()

    def answer(listener):
        with listener.accept()[0] as connection:
            connection.recv(65536)
            event = events(START)
            connection.sendall(
                b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(event), event)
            )
            while connection.recv(65536):
                pass
        was_closed.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        with Proxy(tmp_path, f"http://127.0.0.1:{listener.getsockname()[1]}") as proxy:
            with proxy.connect() as connection:
                connection.request("POST", "/v1/messages", json.dumps(Anthropic(None, None).body()))
                with closing(connection.getresponse()) as reply:
                    assert reply.readline() == b"event: message_start\n"
            assert was_closed.wait(60)
            (exchange,) = proxy.exchanges()
    assert (exchange.metering, exchange.usage.uncached) == (Metering.PARTIAL, 900)


def test_no_request_is_sent_twice_and_no_reply_header_is_made_up(tmp_path):
    """This upstream hangs up on its first request, and answers its second."""

    def answer(listener):
        for reply in (b"", b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"):
            with listener.accept()[0] as connection:
                connection.recv(65536)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        with Proxy(tmp_path, f"http://127.0.0.1:{listener.getsockname()[1]}") as proxy:
            assert proxy.request("GET", "/v1/files").status == 502
            second = proxy.request("GET", "/v1/files")
    assert second.body == b"ok" and not {"server", "content-type"} & {name.lower() for name in second.headers}


def test_a_stream_cut_upstream_is_cut_for_the_client_too(client, proxy, provider):
    provider.queue.append(Say(cut_after=2))
    with pytest.raises(http.client.IncompleteRead):
        proxy.post(client.path, client.body() | {"stream": True})
    assert proxy.exchanges()[-1].metering is Metering.PARTIAL


def test_an_unreachable_upstream_is_a_502_in_each_providers_shape(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with Proxy(tmp_path, f"http://127.0.0.1:{unheard.getsockname()[1]}") as proxy:
            paths = ("/v1/messages", "/v1/responses", "/v1beta/models/m:generateContent?key=SECRET")
            anthropic, openai, gemini = answers = [proxy.post(path, {}) for path in paths]
    assert [answer.status for answer in answers] == [502] * 3
    assert (anthropic.json["type"], openai.json["error"]["type"]) == ("error", "server_error")
    assert gemini.json["error"]["status"] == "UNAVAILABLE"
    assert "SECRET" not in gemini.body.decode() + proxy.log


def test_a_second_proxy_of_one_home_is_told_of_the_first(proxy):
    second = scrimp("up", "--port", proxy.port, "--home", proxy.home)
    assert (second.returncode, "`scrimp stop`" in second.stderr) == (1, True)


def test_a_taken_port_and_an_unwritable_home_are_one_line_each(proxy, tmp_path):
    (tmp_path / "file").touch()
    taken = scrimp("up", "--port", proxy.port, "--home", tmp_path)
    unwritable = scrimp("up", "--port", 0, "--home", tmp_path / "file" / "home")
    assert (taken.returncode, taken.stderr) == (
        1,
        f"scrimp: port {proxy.port} is taken; choose another with --port\n",
    )
    assert (unwritable.returncode, unwritable.stderr.count("\n"), "cannot write" in unwritable.stderr) == (
        1,
        1,
        True,
    )


def test_each_cache_lifetime_has_its_own_price(client, proxy):
    costs = {}
    for lifetime in ("5m", "1h"):
        client.fork().step(Say(usage=Usage(written=1000, output=0, lifetime=lifetime)))
        costs[lifetime] = proxy.exchanges()[-1].cost_usd
    assert costs == pytest.approx({"5m": 0.005, "1h": 0.008})


@pytest.mark.parametrize("kind", [Chat, Responses])
def test_openai_writes_are_not_plain_input(kind, proxy, provider):
    kind(proxy, provider).step(Say(usage=Usage(uncached=50, read=800, written=150, output=1)))
    assert proxy.exchanges()[-1].usage == usage.Usage(50, 800, 150, 0, 1)


def test_an_unknown_price_is_unknown(proxy, provider):
    Chat(proxy, provider, model="house-model-7").run(build_log())
    assert (proxy.exchanges()[-1].cost_usd, proxy.exchanges()[-1].saved_usd) == (None, {})


def test_the_providers_own_discount_is_not_our_saving(client, proxy):
    for _ in range(3):
        client.run("ok")
    latest = proxy.exchanges()[-6:]
    assert latest[-1].usage.cache_read > 0
    assert [exchange.saved_usd for exchange in latest] == [{}] * 6


def test_a_large_result_is_bounded_and_spoils_no_other(client, proxy):
    records = json.dumps([{"id": n, "note": f"record {n} of many"} for n in range(20_000)])
    assert len(client.run(build_log(20_000) + records, "dump")) > 0
    assert client.run(build_log(seed=3), "make").startswith("[scrimp: ")
    assert proxy.request("GET", "/health").json["codecs_switched_off"] == []


def test_a_tools_result_under_a_cache_mark_is_shortened_and_a_skip_has_its_reason(client, proxy):
    assert "199 build steps" in client.run(build_log(), tool="mcp__ci__log", job=1)
    client.run("ok", "true")
    assert proxy.decisions("codec")[-1]["reason"] == "short"
