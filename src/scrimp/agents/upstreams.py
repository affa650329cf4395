"""Where a launch's traffic goes after the proxy: to wherever it would have gone without it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

import msgspec

from scrimp.agents.agent import BaseUrl
from scrimp.core.errors import ScrimpError
from scrimp.core.settings import Upstreams
from scrimp.core.upstreams import checked_upstream, checked_upstreams


def choose_upstreams(
    configured: Upstreams,
    own: Mapping[str, BaseUrl],
    given: str | None,
    behind: Callable[[BaseUrl], Upstreams | None] = lambda _: None,
) -> Upstreams:
    """Choose `--upstream`, then the agent's own base URLs, then scrimp's settings.

    `behind` looks through a URL that is scrimp's own proxy, which must not become its own upstream.
    """
    if given:
        return Upstreams(**dict.fromkeys(Upstreams.__struct_fields__, checked_upstream(given, "--upstream")))
    chosen = {}
    for provider, base in own.items():
        url = checked_upstream(base.url, base.source)
        if not base.is_trusted:
            host = urlsplit(url).hostname
            raise ScrimpError(
                f"{base.source} would send your key to {host!r}; if you trust it, give it as --upstream"
            )
        further = behind(BaseUrl(url, base.source))
        chosen[provider] = getattr(further, provider) if further else url
    if chosen.get("chatgpt") == Upstreams().openai:  # spelling out the default names no gateway
        del chosen["chatgpt"]
    return msgspec.structs.replace(checked_upstreams(configured), **chosen)
