"""One JSON call to another judge, under a deadline."""

from __future__ import annotations

import json
import time
import urllib.request
from collections.abc import Mapping
from functools import cache
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError
from urllib.parse import urlsplit

from scrimp.core.connection import Connection
from scrimp.core.network import is_this_machine
from scrimp.core.questions import Basis

_LARGEST_REPLY = 16 * 2**20


class CallError(Exception):
    """`note` never quotes the other side, which may echo a prompt or a key."""

    def __init__(self, basis: Basis, note: str) -> None:
        super().__init__(note)
        self.basis, self.note = basis, note


def call(
    url: str,
    body: object,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    connection: Connection | None = None,
) -> object:
    """POST `body`, or GET when it is None. With no `connection`, the environment names the web proxy."""
    deadline = time.monotonic() + seconds
    data = None if body is None else json.dumps(body, default=dict).encode()
    try:
        request = urllib.request.Request(url, data, {"Content-Type": "application/json", **(headers or {})})
        is_local = is_this_machine(urlsplit(url).hostname or "")
        opener = _opener_through(url, connection) if connection and not is_local else _opener(is_local)
        with opener.open(request, timeout=max(seconds, 0.001)) as response:
            raw = _read(response, deadline)
    except HTTPError as error:
        error.close()
        raise CallError(Basis.REFUSED, f"HTTP {error.code}") from error
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, TimeoutError):
            raise CallError(Basis.TIMED_OUT, f"no answer in {seconds:.1f} s") from error
        raise CallError(Basis.UNREACHABLE, getattr(cause, "strerror", "") or type(cause).__name__) from error
    try:
        return json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise CallError(Basis.MALFORMED_ANSWER, "the reply is not JSON") from error


def _read(response: HTTPResponse, deadline: float) -> bytearray:
    raw = bytearray()
    while piece := response.read1(2**16):
        raw += piece
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(raw) > _LARGEST_REPLY:
            raise CallError(Basis.MALFORMED_ANSWER, "the reply is too large")
    return raw


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to a host that the user never named."""

    def redirect_request(self, *_: object) -> None:
        return None


@cache
def _opener(direct: bool) -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if direct else None))


def _opener_through(url: str, connection: Connection) -> urllib.request.OpenerDirector:
    proxy = connection.proxy_for(url)
    return urllib.request.build_opener(
        _NoRedirects,
        urllib.request.ProxyHandler({urlsplit(url).scheme: proxy} if proxy else {}),
        urllib.request.HTTPSHandler(context=connection.tls_context()),
    )
