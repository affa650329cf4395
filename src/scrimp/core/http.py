"""The blocking HTTP client for scrimp's own calls: to its proxy, a judge or a gateway.

It follows no redirect, which would carry a key to a host that the user never named. Short-lived commands use
it, so it is built on urllib, which loads in a fraction of aiohttp's time.
"""

import math
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from http.client import HTTPException
from queue import Empty, SimpleQueue
from typing import NamedTuple
from urllib.error import URLError
from urllib.parse import urlsplit

from scrimp.core.connection import Connection, is_this_machine


class HttpResponse(NamedTuple):
    """A whole response, of any status."""

    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class HttpError(Exception):
    """No whole response came. The text never quotes the URL or the other side, which may hold a key."""


class HttpTimeoutError(HttpError):
    """The response took too long."""


class ResponseTooLargeError(HttpError):
    """The response is over the caller's limit."""


def request(
    method: str,
    url: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    seconds: float,
    may_trickle: bool = False,
    limit: float = math.inf,
    connection: Connection | None = None,
) -> HttpResponse:
    """Send one JSON request, and read up to `limit` bytes of the response. Raises `HttpError`.

    `seconds` bounds the whole call, or only each silence if the response `may_trickle`. With no `connection`,
    the environment names the web proxy, and this machine is reached directly.
    """
    seconds = max(seconds, 0.001)
    deadline = math.inf if may_trickle else time.monotonic() + seconds
    all_headers = {"Content-Type": "application/json", **(headers or {})}

    def send() -> HttpResponse:
        outgoing, received = urllib.request.Request(url, body, all_headers, method=method), bytearray()
        with _opener(url, connection).open(outgoing, timeout=seconds) as response:
            while piece := response.read1(2**16):
                received += piece
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(received) > limit:
                    raise ResponseTooLargeError("the reply is too large")
            if response.length:  # what its Content-Length still promises
                raise HttpError("the reply was cut short")
            return HttpResponse(response.status, bytes(received))

    try:
        return send() if may_trickle else _within(seconds, send)
    except (OSError, HTTPException, ValueError, OverflowError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, TimeoutError):
            raise HttpTimeoutError(f"no answer in {seconds:.1f} s") from error
        raise HttpError(getattr(cause, "strerror", "") or type(cause).__name__) from error


def _within(seconds: float, send: Callable[[], HttpResponse]) -> HttpResponse:
    """Call `send` in a thread, as a socket's time-out ends neither a DNS look-up nor trickling headers."""
    outcome: SimpleQueue[HttpResponse | Exception] = SimpleQueue()

    def work() -> None:
        try:
            outcome.put(send())
        except Exception as error:  # noqa: BLE001 - it is raised in the caller's thread
            outcome.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except Empty:
        raise TimeoutError from None
    if isinstance(result, Exception):
        raise result
    return result


def _opener(url: str, connection: Connection | None) -> urllib.request.OpenerDirector:
    """Build an opener without urllib's handlers for redirects, error statuses and local files."""
    parts = urlsplit(url)
    if connection:
        proxies = {parts.scheme: proxy} if (proxy := connection.proxy_for(url)) else {}
    else:
        proxies = {} if is_this_machine(parts.hostname or "") else urllib.request.getproxies()
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler(proxies))
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    if parts.scheme == "https" or proxies:  # loading the authorities is slow
        opener.add_handler(urllib.request.HTTPSHandler(context=(connection or Connection()).tls_context()))
    return opener
