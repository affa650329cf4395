"""What a request's headers say about who sent it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from scrimp.core.text import digest

# By the start of the User-Agent. oh-my-pi also sends Claude Code's session header, so that cannot tell.
_AGENTS = {
    "claude-cli": "claude",
    "claude-code": "claude",
    "codex": "codex",
    "geminicli": "gemini",
    "opencode": "opencode",
    "omp/": "omp",
    "aider": "aider",
    "hermes": "hermes",
    "cline": "cline",
}
_SESSION_HEADERS = ("x-claude-code-session-id", "thread-id", "session-id", "x-session-id")
_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")


@dataclass(frozen=True, slots=True)
class Client:
    agent: str = "unknown"
    session: str = ""  # a digest; sub-agents and title calls may share it
    branch: str = ""  # tells a sub-agent from its siblings, where the client says
    is_subagent: bool = False
    is_auxiliary: bool = False
    subscription: bool = False


def identify(headers: Mapping[str, str], path: str) -> Client:
    """`headers` must take lower-case names."""
    user_agent = headers.get("user-agent", "").lower()
    session = next((headers[name] for name in _SESSION_HEADERS if name in headers), "")
    codex_turn = headers.get("x-codex-turn-metadata", "")
    return Client(
        agent=next((name for start, name in _AGENTS.items() if user_agent.startswith(start)), "unknown"),
        session=digest(session).hex()[:12] if session else "",
        branch=headers.get("x-claude-code-agent-id", ""),
        is_subagent=any(name in headers for name in _SUBAGENT_HEADERS),
        is_auxiliary=headers.get("x-claude-code-request-class") in ("auxiliary", "compaction")
        or ('"request_kind"' in codex_turn and '"request_kind":"turn"' not in codex_turn)
        or path.endswith("/compact"),
        subscription="oauth-" in headers.get("anthropic-beta", "")
        or "chatgpt-account-id" in headers
        or path.startswith("/v1internal"),
    )
