"""One JSON call to a judge, with any failure put as the basis of a flat answer."""

import json
from collections.abc import Mapping
from urllib.parse import urlsplit

from scrimp.core import http
from scrimp.core.connection import Connection, is_this_machine
from scrimp.core.questions import Basis

_MAX_REPLY_BYTES = 16 * 2**20
_BASES = {http.HttpTimeoutError: Basis.TIMED_OUT, http.ResponseTooLargeError: Basis.MALFORMED_ANSWER}


class CallError(Exception):
    """A judge gave no usable answer. `note` never quotes the other side, which may echo a prompt or a key."""

    def __init__(self, basis: Basis, note: str) -> None:
        super().__init__(note)
        self.basis, self.note = basis, note


def call(
    url: str, body: object, seconds: float, headers: Mapping[str, str], connection: Connection | None = None
) -> object:
    """POST `body`, or GET when it is None. A judge on this machine is always reached directly."""
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body, default=dict).encode())
    via = None if is_this_machine(urlsplit(url).hostname or "") else connection
    try:
        response = http.request(
            method, url, data, headers, seconds=seconds, limit=_MAX_REPLY_BYTES, connection=via
        )
    except http.HttpError as error:
        raise CallError(_BASES.get(type(error), Basis.UNREACHABLE), str(error)) from error
    if not response.ok:
        raise CallError(Basis.REFUSED, f"HTTP {response.status}")
    try:
        return json.loads(response.body)
    except (ValueError, RecursionError) as error:
        raise CallError(Basis.MALFORMED_ANSWER, "the reply is not JSON") from error
