"""Decide which upstream a request is for. A wrong guess would hand its key to another company."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import parse_qs, urlsplit

from msgspec.structs import asdict

from scrimp.core.agents import identify
from scrimp.core.errors import ScrimpError
from scrimp.core.runs import Run
from scrimp.core.settings import Upstreams
from scrimp.providers.dialect import Dialect

_NOT_VERTEX = r"(?!projects/|publishers/)"
# A provider's own paths. With another prefix, the same endings belong to a cloud or a reseller.
_PATHS = {
    "code_assist": re.compile(r"/v1internal"),
    "chatgpt": re.compile(r"/backend-api/"),
    "gemini": re.compile(
        rf"(/upload|/download)?/v1(beta|alpha)/{_NOT_VERTEX}|(/v1)?/models/[^/]+:[a-z]+[A-Z]\w+$"
    ),
    "anthropic": re.compile(r"(/v1)?/messages(/|$)"),
    "openai": re.compile(r"(/v1)?/(responses|chat/completions)(/|$)"),
}
# Such as /v1/models. A client whose base URL has no /v1 sends the last kind.
_SHARED_PATH = re.compile(
    rf"/v1/{_NOT_VERTEX}|/api/(?!v\d)|/(models|embeddings|images|audio|files|memories)(/|$)"
)
_MATCHED_BY_ENDING = ("anthropic", "chat", "responses", "gemini")  # the built-in dialects

_OTHER = "other"  # a service that has no upstream here
_HEADERS = {
    "anthropic-version": "anthropic",
    "x-api-key": "anthropic",
    "x-goog-api-key": "gemini",
    "chatgpt-account-id": "openai",
    "openai-organization": "openai",
    "openai-project": "openai",
    "api-key": _OTHER,  # Azure
    "copilot-integration-id": _OTHER,
}
_TOKENS = {
    "sk-ant-": "anthropic",
    "sk-proj-": "openai",
    "sk-svcacct-": "openai",
    "AIza": "gemini",
    "ya29.": "gemini",
    **dict.fromkeys(("sk-or-", "gsk_", "xai-", "hf_", "pplx-", "gho_", "ABSK", "bedrock-api-key-"), _OTHER),
}
_AGENTS = {"claude": "anthropic", "codex": "openai", "gemini": "gemini"}  # those that speak one API
_COMPANIES = {"chatgpt": "openai", "code_assist": "gemini"}
_DEFAULT_HOSTS = {urlsplit(url).hostname for url in asdict(Upstreams()).values()}
_CHATGPT_BACKEND = "/backend-api/codex"

_SIGNED = (
    "this request is signed for AWS, and its signature cannot hold through a proxy; "
    "point the client at AWS directly, or use a bearer key"
)
_UNCERTAIN = (
    "cannot tell which provider this request is for, so it was not sent; "
    "use the provider's own path and key, or name the one service for all requests with --upstream"
)


class NoUpstreamError(ScrimpError):
    """The request cannot be sent anywhere safely."""


def upstream_url(run: Run, target: str, headers: Mapping[str, str], dialect: Dialect | None) -> str:
    """The URL to send a request to. `target` is its path and query, as they came."""
    path, _, query = target.partition("?")
    if headers.get("authorization", "").startswith("AWS4-") or "X-Amz-Signature" in parse_qs(query):
        raise NoUpstreamError(_SIGNED)
    origins: dict[str, str] = {name: url.rstrip("/") for name, url in asdict(run.upstreams).items()}
    if len(set(origins.values())) == 1:
        return origins["openai"] + target
    owners = _key_owners(headers, query)
    provider = _provider_of(path, headers, dialect, owners, run.agent)
    if provider not in origins:
        raise NoUpstreamError(_UNCERTAIN)
    company = origins[_COMPANIES.get(provider, provider)]
    if provider == "openai" and "chatgpt-account-id" in headers and origins["chatgpt"] != company:
        provider, target = "chatgpt", re.sub(r"^/v1(?=/)", _CHATGPT_BACKEND, target)
    if _is_chosen(origins[provider]):  # it may be that very service
        owners.discard(_OTHER)
    # A launch knows where the agent would have sent this path, and a gateway takes keys of any look.
    if not run.id and any(origins.get(owner) != company for owner in owners):
        raise NoUpstreamError(_UNCERTAIN)
    return origins[provider] + target


def company_of(target: str, headers: Mapping[str, str]) -> str:
    """A best guess, fit only for choosing the shape of an error."""
    path, _, query = target.partition("?")
    provider = _provider_of(path, headers, None, _key_owners(headers, query), "")
    return _COMPANIES.get(provider, provider)


def _is_chosen(origin: str) -> bool:
    return urlsplit(origin).hostname not in _DEFAULT_HOSTS


def _provider_of(
    path: str, headers: Mapping[str, str], dialect: Dialect | None, owners: set[str], agent: str
) -> str:
    """A key of `Upstreams`, or anything else where it is not certain."""
    if dialect and dialect.name not in _MATCHED_BY_ENDING:
        return dialect.provider
    if provider := next((name for name, pattern in _PATHS.items() if pattern.match(path)), ""):
        return provider
    if dialect or not _SHARED_PATH.match(path):
        return ""
    if provider := _AGENTS.get(agent or identify(headers, path).agent, ""):
        return provider
    if owners <= {_OTHER} and headers.get("user-agent", "").lower().startswith(("openai/", "asyncopenai/")):
        return "openai"
    return next(iter(owners)) if len(owners) == 1 else ""


def _key_owners(headers: Mapping[str, str], query: str) -> set[str]:
    """The companies whose credentials or headers the request carries."""
    token = headers.get("authorization", "").rpartition(" ")[2]
    owners = {owner for name, owner in _HEADERS.items() if name in headers}
    owners.update(owner for start, owner in _TOKENS.items() if token.startswith(start))
    return owners | {"gemini"} if "key" in parse_qs(query) else owners
