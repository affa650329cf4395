"""The blocking client, against a server that sends given bytes."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from scrimp.core import http

OK = b"HTTP/1.1 200 OK\r\n"


@contextmanager
def answering(*pieces):
    def answer():
        with listener.accept()[0] as link, suppress(OSError):
            link.recv(65536)
            for piece in pieces:
                link.sendall(piece)
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("sent", "problem"), [(b"content-length: 9\r\n\r\nhalf", "cut short"), (b"\r\n" + b"x" * 11, "too large")]
)
def test_a_body_that_is_cut_or_over_the_limit_is_an_error(sent, problem):
    with answering(OK + sent) as url, pytest.raises(http.HttpError, match=problem):
        http.request("GET", url, seconds=30, limit=10)


def test_the_deadline_ends_headers_that_trickle():
    with answering(OK, *[b"x"] * 100) as url, pytest.raises(http.HttpTimeoutError):
        http.request("GET", url, seconds=0.2)


def test_a_body_that_may_trickle_outlasts_the_deadline():
    with answering(OK + b"\r\n", *[b"x"] * 60) as url:
        assert http.request("GET", url, seconds=1, may_trickle=True) == (200, b"x" * 60)
