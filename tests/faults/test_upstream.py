"""A provider that refuses, resets, stalls or floods, and a client that reads slowly or leaves."""

import http.client
import json
import queue
import socket
import sqlite3
import struct
import threading
from contextlib import closing, suppress

import pytest
from faults.forked import Forked
from support.clients import Anthropic, build_log
from support.proxy import SHORTENING

BODY = json.dumps(Anthropic(None, None).body()).encode()
STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
EVENT = b'event: ping\ndata: {"type": "ping"}\n\n'
WAIT = 60


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class Wire:
    """An upstream that is only a socket. The test writes each reply by hand."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.requests = queue.Queue()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._read, args=self.listener.accept()[:1], daemon=True).start()

    def _read(self, connection):
        with suppress(OSError, ValueError), connection.makefile("rb") as file:
            while file.readline():
                file.read(int(http.client.parse_headers(file).get("content-length", 0)))
                self.requests.put(connection)

    def next(self):
        return self.requests.get(timeout=WAIT)


def hang_up(connection):
    connection.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def running(nursery, tmp_path_factory):
    wire = Wire()
    with wire.listener, Forked(nursery, tmp_path_factory.mktemp("home"), wire.url, *SHORTENING) as proxy:
        yield wire, proxy


@pytest.fixture
def wire(running):
    yield running[0]
    running[1].exchanges()
    assert running[0].requests.empty(), "a request was sent twice"
    assert "reported by" not in running[1].log


@pytest.fixture
def proxy(running):
    return running[1]


@pytest.fixture
def ask(proxy, stack):
    def send(method="POST", body=BODY):
        connection = stack.enter_context(proxy.connect())
        connection.request(method, "/v1/messages", body)
        return connection

    return send


def read_until_cut(reply):
    pieces = []
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        while piece := reply.read1():
            pieces.append(piece)
        reply.read()
        raise http.client.IncompleteRead(b"") if reply.length else AssertionError("it ended cleanly")
    return b"".join(pieces)


@pytest.mark.parametrize("status", [429, 500, 503, 529])
def test_a_refusal_keeps_its_status_headers_and_bytes(wire, ask, status):
    body = b"\x00\xff<html>overloaded</html>"
    headers = [
        ("Retry-After", "17"),
        ("x-should-retry", "false"),
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
        ("Content-Length", str(len(body))),
    ]
    client = ask()
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
    wire.next().sendall(f"HTTP/1.1 {status} In Its Own Words\r\n{lines}\r\n".encode() + body)
    reply = client.getresponse()
    assert (reply.status, reply.reason, reply.read()) == (status, "In Its Own Words", body)
    assert [pair for pair in reply.getheaders() if pair[0] != "Date"] == headers


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_a_kept_connection_that_dies_unanswered_is_a_502_and_no_second_try(wire, ask, method):
    client = ask()
    wire.next().sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
    client.getresponse().read()
    client = ask(method, None if method == "GET" else BODY)
    hang_up(wire.next())
    assert client.getresponse().status == 502


@pytest.mark.parametrize(
    "head", [STREAM + chunk(EVENT), b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n" + EVENT]
)
def test_a_reset_in_mid_stream_is_not_passed_off_as_an_end(wire, ask, head):
    client, upstream = ask(), wire.next()
    upstream.sendall(head)
    reply = client.getresponse()
    assert reply.read(len(EVENT)) == EVENT
    upstream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    upstream.shutdown(socket.SHUT_RD)  # ends the thread that reads it, which holds it open
    upstream.close()
    assert read_until_cut(reply) == b""


@pytest.mark.parametrize("events", [1, 50_000])
def test_all_that_came_before_a_cut_reaches_the_client(wire, ask, events):
    client, upstream = ask(), wire.next()
    sent = EVENT * events + b'event: error\ndata: {"type": "overloaded_error"}\n\n'
    threading.Thread(target=lambda: (upstream.sendall(STREAM + chunk(sent)), hang_up(upstream))).start()
    assert len(read_until_cut(client.getresponse())) == len(sent)


def test_a_stall_holds_up_nobody_else_and_loses_nothing(wire, ask):
    silent, silent_upstream = ask(), wire.next()
    halted, halted_upstream = ask(), wire.next()
    halted_upstream.sendall(STREAM + chunk(EVENT[:9]))
    reply = halted.getresponse()
    assert reply.read(9) == EVENT[:9]  # half an event is not held back
    third = ask()
    wire.next().sendall(STREAM + chunk(EVENT) + chunk(b""))
    assert third.getresponse().read() == EVENT
    halted_upstream.sendall(chunk(EVENT[9:]) + chunk(b""))
    silent_upstream.sendall(STREAM + chunk(EVENT) + chunk(b""))
    assert (reply.read(), silent.getresponse().read()) == (EVENT[9:], EVENT)


def test_a_slow_reader_slows_the_provider_and_fills_no_memory(wire, ask, proxy):
    client, upstream = ask(), wire.next()
    event = b"data: %b\n\n" % (b"x" * 2**16)
    upstream.sendall(STREAM)
    reply, before, sent = client.getresponse(), proxy.megabytes("VmRSS"), 0
    upstream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 1, 0))
    with pytest.raises(BlockingIOError):
        while sent < 200 * 2**20:
            upstream.sendall(chunk(event))
            sent += len(event)
    assert proxy.megabytes("VmRSS") - before < 10
    assert reply.read(sent) == event * (sent // len(event))


def test_a_client_that_leaves_while_its_request_is_prepared_costs_nothing(proxy_for, provider, home):
    proxy = proxy_for(*SHORTENING)
    client = Anthropic(proxy, provider)
    client.call(build_log())
    proxy.exchanges()
    with closing(sqlite3.connect(home / "scrimp.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with proxy.connect() as leaving:
            leaving.request("POST", client.path, client.encode())
            while not list(home.glob("originals/*/*/r*")):  # it now waits to write its pin
                proxy.request("GET", "/health")
        proxy.request("GET", "/health")
    client.say("Again.")
    client.say("More.")
    assert len(provider.requests) == len(proxy.exchanges()) == 3
