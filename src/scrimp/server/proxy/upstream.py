"""Requests to a provider: the client's own headers, no retries, no redirects, no cookies of ours."""

from __future__ import annotations

import urllib.request
from collections.abc import Iterable, Mapping
from functools import lru_cache

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from scrimp.core.runs import Run

_CONNECT_SECONDS = 30
_IDLE_CONNECTION_SECONDS = 15  # under the providers' own, since a request on a dead connection is not retried
_LONGEST_HEADER = 64 * 1024
OWN_HEADER_PREFIX = "x-scrimp-"  # for us alone; never forwarded
_PER_CONNECTION = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_NOT_FORWARDED = _PER_CONNECTION | {"host", "content-length", "expect"}


class Upstream:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_CONNECTION_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=_LONGEST_HEADER,
            max_line_size=_LONGEST_HEADER,
        )
        self._session._retry_connection = False  # aiohttp would send an idempotent request twice

    async def send(
        self, run: Run, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> aiohttp.ClientResponse:
        """Returns once the reply's headers are in. The caller must close or release it."""
        target = URL(url, encoded=True)
        return await self._session.request(
            method,
            target,
            headers=headers,
            data=_Body(body) if body else None,
            allow_redirects=False,
            proxy=_proxy_for(target.scheme, target.host or ""),
        )

    async def close(self) -> None:
        await self._session.close()


class _Body(aiohttp.BytesPayload):
    """Without the warning that aiohttp gives for a large one."""

    def __init__(self, body: bytes) -> None:
        aiohttp.Payload.__init__(self, body, content_type="application/octet-stream")
        self._size = len(body)


@lru_cache(maxsize=64)
def _proxy_for(scheme: str, host: str) -> str | None:
    """From HTTPS_PROXY and its kin. aiohttp's own way would also send credentials from ~/.netrc."""
    if host in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)


def request_headers(
    received: CIMultiDict[str] | Mapping[str, str], changes: Mapping[str, str | None]
) -> CIMultiDict[str]:
    dropped = _NOT_FORWARDED.union(changes, _named_by_connection(received))
    headers = CIMultiDict(
        pair for pair in _without(received, dropped) if not pair[0].lower().startswith(OWN_HEADER_PREFIX)
    )
    headers.extend((name, value) for name, value in changes.items() if value is not None)
    return headers


def reply_headers(received: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict(_without(received, _PER_CONNECTION.union(_named_by_connection(received))))


def _named_by_connection(headers: Mapping[str, str]) -> Iterable[str]:
    return (name.strip().lower() for name in headers.get("connection", "").split(","))


def _without(headers: Mapping[str, str], dropped: frozenset[str]) -> Iterable[tuple[str, str]]:
    return ((name, value) for name, value in headers.items() if name.lower() not in dropped)
