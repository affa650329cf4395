"""Read the web proxy and the certificates that an agent would use, and keep loopback away from that proxy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from scrimp.agents.their_settings import Layer, text_at
from scrimp.core.connection import (
    NO_PROXY_VARIABLES,
    PROXY_VARIABLES,
    SYSTEM_AUTHORITIES,
    no_proxy_entries,
)
from scrimp.core.errors import ScrimpError


def network_variables(layers: Sequence[Layer], *own: str) -> dict[str, str]:
    """Return each network variable from the first layer that sets it, even to nothing.

    `own` names the certificate variables that this agent reads, beside the system's.
    """
    trusted = [layer for layer in layers if layer.is_trusted]
    variables: dict[str, str] = {}
    for name in (*PROXY_VARIABLES, *NO_PROXY_VARIABLES, *SYSTEM_AUTHORITIES, *own):
        layer = next((layer for layer in layers if layer.values.get(name) is not None), None)
        if layer is None:
            continue
        if name in NO_PROXY_VARIABLES and not layer.is_trusted and not any(variables.values()):
            continue  # there is no web proxy to go around
        variables[name] = str(layer.values[name])
        if not layer.is_trusted and variables[name] != text_at(trusted, name):
            raise ScrimpError(
                f"{name} in {layer.source} would change the route that your key takes; "
                "if you trust it, set the same in your shell"
            )
    return variables


def with_one_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """For an agent that uses the first web proxy that it finds for both HTTP and HTTPS."""
    proxy = next(filter(None, map(variables.get, PROXY_VARIABLES)), "")
    return {**variables, "http_proxy": proxy, "https_proxy": proxy}


def loopback_exception(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that let the agent reach scrimp, which then uses the web proxy in its place."""
    entries = no_proxy_entries(variables)
    if entries == ["*"] or not any(map(variables.get, PROXY_VARIABLES)):
        return {}
    return dict.fromkeys(NO_PROXY_VARIABLES, ",".join(dict.fromkeys([*entries, "127.0.0.1"])))
