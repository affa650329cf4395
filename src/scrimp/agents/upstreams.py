"""Where a launch's traffic goes after the proxy: to wherever it would have gone without it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

import msgspec

from scrimp.agents.agent import BaseUrl
from scrimp.core.errors import ScrimpError
from scrimp.core.settings.schema import Upstreams

_VERSION = re.compile(r"/v1(beta)?$")


def choose_upstreams(
    configured: Upstreams,
    own: Mapping[str, BaseUrl],
    given: str | None,
    behind: Callable[[str], Upstreams | None] = lambda _: None,
) -> Upstreams:
    """`--upstream`, then the agent's own base URLs, then scrimp's settings.

    `behind` looks through a URL that is scrimp's own proxy, which must not become its own upstream.
    """
    if given:
        origin = _origin(BaseUrl(given, "--upstream"))
        return Upstreams(**dict.fromkeys(Upstreams.__struct_fields__, origin))
    chosen = {}
    for provider, base in own.items():
        origin = _origin(base)
        further = behind(origin)
        chosen[provider] = getattr(further, provider) if further else origin
    if chosen.get("chatgpt") == Upstreams().openai:  # spelling out the default names no gateway
        del chosen["chatgpt"]
    return msgspec.structs.replace(configured, **chosen)


def _origin(base: BaseUrl) -> str:
    """The URL without the API's version, which comes with each request's path."""
    try:
        parts = urlsplit(base.url.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        raise ScrimpError(f"{base.source} is not a URL; write it as https://HOST[/PATH]")
    if parts.username or parts.password or parts.query:
        raise ScrimpError(
            f"{base.source} has a password or a query, which scrimp will not store; send it in a header"
        )
    if not base.is_trusted:
        raise ScrimpError(
            f"{base.source} would send your key to {parts.hostname!r}; if you trust it, give it as --upstream"
        )
    return _VERSION.sub("", parts._replace(fragment="").geturl().rstrip("/"))
