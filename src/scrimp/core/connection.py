"""How a server is reached: directly or by a web proxy, trusting which authorities, with which certificate."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from scrimp.core.errors import ScrimpError

if TYPE_CHECKING:
    import ssl

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
PROXY_VARIABLES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
NO_PROXY_VARIABLES = ("no_proxy", "NO_PROXY")
CERTIFICATE = "CLAUDE_CODE_CLIENT_CERT"
CERTIFICATE_VARIABLES = (CERTIFICATE, "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE")
NODE_AUTHORITIES, PYTHON_AUTHORITIES = "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"
SYSTEM_AUTHORITIES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_AUTHORITY_VARIABLES = (
    *SYSTEM_AUTHORITIES,
    NODE_AUTHORITIES,
    PYTHON_AUTHORITIES,
    "CODEX_CA_CERTIFICATE",
    "HERMES_CA_BUNDLE",
)
NETWORK_VARIABLES = (*PROXY_VARIABLES, *NO_PROXY_VARIABLES, *_AUTHORITY_VARIABLES, *CERTIFICATE_VARIABLES)

_PROXY_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


class Connection(msgspec.Struct, frozen=True, kw_only=True):
    """The web proxies and TLS files that an environment names."""

    proxies: tuple[tuple[str, str], ...] = ()  # an origin, and the URL of its web proxy
    authorities: tuple[str, ...] = ()  # files and folders, trusted beside the system's
    certificate: str = ""
    key: str = ""
    passphrase: str = ""

    def __repr__(self) -> str:
        return "Connection(...)"  # it may hold passwords

    @property
    def has_secrets(self) -> bool:
        return bool(self.passphrase) or any("@" in proxy for _, proxy in self.proxies)

    def proxy_for(self, url: str) -> str | None:
        return dict(self.proxies).get(origin_of(url))

    def tls_context(self) -> ssl.SSLContext:
        """Return a shared context, which is made again when one of its files changes."""
        files = (Path(name) for name in (*self.authorities, self.certificate, self.key) if name)
        return _tls_context(self, tuple(map(_changed_at, files)))


def connection_to(urls: Iterable[str], variables: Mapping[str, str]) -> Connection:
    """Return the connection to `urls` that a program would make with these environment variables."""
    certificate, key, passphrase = (variables.get(name, "") for name in CERTIFICATE_VARIABLES)
    proxies = {origin_of(url): _proxy_for(url, variables) for url in urls}
    authorities = {_absolute(variables[name]) for name in _AUTHORITY_VARIABLES if variables.get(name)}
    return Connection(
        proxies=tuple(sorted((origin, proxy) for origin, proxy in proxies.items() if proxy)),
        authorities=tuple(sorted(authorities)),
        certificate=_absolute(certificate),
        key=_absolute(key),
        passphrase=passphrase,
    )


def no_proxy_entries(variables: Mapping[str, str]) -> list[str]:
    return (variables.get("no_proxy") or variables.get("NO_PROXY", "")).replace(",", " ").split()


def _proxy_for(url: str, variables: Mapping[str, str]) -> str | None:
    import urllib.request  # slow to import, and every command loads this module

    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if host in LOOPBACK_NAMES or any(_matches(entry, host, port) for entry in no_proxy_entries(variables)):
        return None
    for name in (f"{parts.scheme}_proxy", f"{parts.scheme}_proxy".upper(), "all_proxy", "ALL_PROXY"):
        if proxy := variables.get(name, "").strip():
            return _checked_proxy(proxy, name)
    # macOS and Windows also name one in the system's settings.
    if urllib.request.getproxies_environment() or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(parts.scheme)


def _matches(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY, which may be a domain, an address or a range, covers a host."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    domain = entry.lower().removesuffix(f":{port}").lstrip("*.")
    return entry == "*" or (bool(domain) and f".{host}".endswith(f".{domain}"))


def _checked_proxy(proxy: str, variable: str) -> str:
    url = proxy if "://" in proxy else f"http://{proxy}"
    url = url.replace("socks://", "socks5://", 1)  # as desktop settings write it
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _PROXY_SCHEMES and parts.hostname and parts.port != 0:
            return url
    raise ScrimpError(
        f"{variable} names no usable web proxy; write it as http://HOST:PORT or socks5://HOST:PORT"
    )


@lru_cache(maxsize=32)
def _tls_context(connection: Connection, _changed_at: tuple[float, ...]) -> ssl.SSLContext:
    import ssl  # slow to import

    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the agents accept company authorities that fail it
    for path in map(Path, connection.authorities):
        with suppress(OSError):  # the agents pass over one that is missing, too
            context.load_verify_locations(*((None, path) if path.is_dir() else (path,)))
    if connection.certificate:
        try:
            # With no passphrase at all, OpenSSL would ask the terminal for one.
            context.load_cert_chain(connection.certificate, connection.key or None, connection.passphrase)
        except OSError:
            raise ScrimpError(
                f"cannot load the client certificate {connection.certificate}; check its key and passphrase"
            ) from None
    return context


def _changed_at(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _absolute(path: str) -> str:
    """Make a path absolute, since the proxy runs in another folder."""
    return path and str(Path(path).absolute())


def origin_of(url: str) -> str:
    """Return a URL's scheme, host and port, without any password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def is_this_machine(host: str) -> bool:
    """Whether a host name or address is loopback. No name is looked up, so only `localhost` counts."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() in LOOPBACK_NAMES


def is_unencrypted_remote(url: str) -> bool:
    """Whether a request to `url` would travel to another machine without encryption."""
    parts = urlsplit(url)
    return parts.scheme != "https" and not is_this_machine(parts.hostname or "")
