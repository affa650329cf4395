"""Check a provider's base URL, and put it in the form to which a request's path is appended."""

import re
from urllib.parse import urlsplit

import msgspec

from scrimp.core.connection import LOOPBACK_NAMES
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import Upstreams

_VERSION = re.compile(r"/v1(beta)?$")
_ENDPOINT = re.compile(r"(/v1/messages|/chat/completions|/v1/responses)$")


def checked_upstream(url: str, source: str, *, allow_password: bool = False) -> str:
    """Return `url` without the API's version, which comes with each request's path.

    Errors name `source` and never the URL, which may hold a key.
    """
    try:
        parts = urlsplit(url.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or " " in url.strip():
        raise ScrimpError(f"{source} is not a URL; write it as https://HOST[/PATH]")
    if parts.query:
        raise ScrimpError(f"{source} has a query, which no path can follow; leave it out")
    if "@" in parts.netloc and not allow_password:
        raise ScrimpError(f"{source} has a password, which scrimp will not store; send it in a header")
    path = parts.path.rstrip("/")
    if endpoint := _ENDPOINT.search(path):
        raise ScrimpError(f"{source} is an endpoint, not a base URL; leave out {endpoint[0]}")
    return parts._replace(path=_VERSION.sub("", path), fragment="").geturl()


def checked_upstreams(upstreams: Upstreams, *, allow_password: bool = False) -> Upstreams:
    """Apply `checked_upstream` to each of the settings `upstreams.*`."""
    urls = msgspec.structs.asdict(upstreams)
    return Upstreams(
        **{
            provider: checked_upstream(url, f"upstreams.{provider}", allow_password=allow_password)
            for provider, url in urls.items()
        }
    )


def version_in(url: str) -> str:
    """Return the API's version that `checked_upstream` drops from `url`, or an empty string."""
    version = _VERSION.search(urlsplit(url.strip()).path.rstrip("/"))
    return version[0] if version else ""


def local_port(url: str) -> int | None:
    """Return the port of a URL that could name a proxy of ours, which is plain HTTP on 127.0.0.1."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    reaches_us = host in (*LOOPBACK_NAMES, "0.0.0.0") and ":" not in host  # the proxy is not on IPv6
    return (parts.port or 80) if parts.scheme == "http" and reaches_us else None
