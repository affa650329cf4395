"""Claude Code."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from scrimp.agents.agent import MCP_SERVER, Choices, Invocation, Link, Wiring
from scrimp.agents.arguments import Arguments
from scrimp.agents.executable import version_of
from scrimp.agents.network import network_variables, with_one_proxy
from scrimp.agents.their_settings import (
    Layer,
    base_url,
    dig,
    found,
    merged,
    parse_layer,
    read_layer,
    text_at,
)
from scrimp.core.callers import AgentIdentity
from scrimp.core.connection import CERTIFICATE_VARIABLES, NODE_AUTHORITIES
from scrimp.core.errors import ScrimpError
from scrimp.core.features import Recovery
from scrimp.core.git import git_root
from scrimp.core.settings import Upstreams

_BASE_URL = "ANTHROPIC_BASE_URL"
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_SHELL_HOOK = "CLAUDE_ENV_FILE"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_KEEPS_ITS_WINDOW = (2, 1, 358)  # behind a base URL; 2.1.280 falls from 1M to 200k
_CLOUDS = ("BEDROCK", "MANTLE", "ANTHROPIC_AWS", "VERTEX", "ANTHROPIC_GOOGLE_CLOUD", "FOUNDRY")
_MANAGED = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
# These start no conversation, and some are only recognised as the first argument.
_HOUSEKEEPING = (
    "accept-program attach auth auto-mode doctor gateway import install kill logs mcp plugin plugins "
    "purge respawn rm setup-token stop update upgrade"
)


class ClaudeCode:
    name = "claude"
    title = "Claude Code"
    install = "npm install -g @anthropic-ai/claude-code"
    resume = "--continue"
    recoveries = (Recovery.MCP, Recovery.SHELL, Recovery.NONE)
    expand_tool = ""
    sends_headers = True

    def choices(self, invocation: Invocation) -> Choices:
        layers = _layers(invocation)
        return Choices(
            base_urls=found(anthropic=base_url(layers, "env", _BASE_URL)),
            network=with_one_proxy(
                network_variables(_variables([_managed(), *layers]), NODE_AUTHORITIES, *CERTIFICATE_VARIABLES)
            ),
            model=invocation.arguments.value("--model"),
            configured_model=text_at(layers, "env", "ANTHROPIC_MODEL") or text_at(layers, "model"),
            effort=invocation.arguments.has("--effort"),
            identity=_identity(layers),
            bypass=_bypass(layers),
        )

    def wire(self, invocation: Invocation, link: Link) -> Wiring:
        layers, arguments = _layers(invocation), invocation.arguments
        route = {_BASE_URL: link.url, **link.no_proxy}
        if link.headers:
            trusted = [layer for layer in layers if layer.is_trusted]
            route[_HEADERS] = link.header_lines(text_at(trusted, "env", _HEADERS))
        if link.restore_script:
            route[_SHELL_HOOK] = link.restore_script.as_posix()
        own = {name: text_at(layers, "env", name) or None for name in route}
        wiring = partial(Wiring, environment=_as_if_direct(layers, link) | route, own=own, hook=_SHELL_HOOK)
        if arguments.starts_with(*_HOUSEKEEPING.split()):
            return wiring(arguments)
        arguments, wiring = arguments.with_first(*_recovery(link)), partial(wiring, warning=_warning(link))
        # A settings file beats the environment, and only the last `--settings` counts.
        if not any(dig(layer.values, "env", name) for layer in layers[:-1] for name in route):
            return wiring(arguments)
        settings = json.dumps(merged(_movable(invocation), {"env": route}))
        arguments = arguments.without("--settings").with_first(f"--settings={link.folder / 'settings.json'}")
        return wiring(arguments, files={"settings.json": settings})

    def with_task(self, arguments: Arguments, prompt: str, model: str) -> Arguments:
        return arguments.with_option("--model", model).with_operand(prompt)


def _recovery(link: Link) -> list[str]:
    """Both options add to the user's own. Without `=`, they would swallow a prompt that follows."""
    if link.recovery is Recovery.MCP:
        command, *arguments = link.mcp_command
        servers = {"mcpServers": {MCP_SERVER: {"command": command, "args": arguments, "alwaysLoad": True}}}
        return [f"--mcp-config={json.dumps(servers)}", f"--allowedTools=mcp__{MCP_SERVER}__expand"]
    return ["--allowedTools=Bash(scrimp expand:*)"] if link.recovery is Recovery.SHELL else []


def _as_if_direct(layers: list[Layer], link: Link) -> dict[str, str]:
    """Give back what Claude Code switches off behind a base URL, where the user has not decided."""
    # With message threads, the provider would hold the history and scrimp could shorten little.
    wanted = {"CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1", "CLAUDE_CODE_TETHER_LIVE": "0"}
    if not base_url(layers, "env", _BASE_URL) or _goes_to_anthropic(link):
        wanted["ENABLE_TOOL_SEARCH"] = "true"
    unset = [name for name in wanted if all(dig(layer.values, "env", name) is None for layer in layers)]
    return {name: wanted[name] for name in unset}


def _goes_to_anthropic(link: Link) -> bool:
    return link.upstreams.anthropic == Upstreams().anthropic


def _identity(layers: list[Layer]) -> AgentIdentity | None:
    layers = [_managed(), *layers]
    if "user-agent" in text_at(layers, "env", _HEADERS).lower():
        return None
    return AgentIdentity.of(("claude-cli/", "claude-code/"), (text_at(layers, "env", name) for name in _KEYS))


def _bypass(layers: list[Layer]) -> str:
    managed = _managed()
    for name in (f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS):
        if text_at([managed, *layers], "env", name).lower() in ("1", "true", "yes", "on"):
            return f"{name} is set"
    return f"{managed.source} sets the base URL" if base_url([managed], "env", _BASE_URL) else ""


def _warning(link: Link) -> str:
    """The private variable that keeps the window also adds a checksum of the body, which scrimp edits."""
    if _goes_to_anthropic(link) and () < version_of(ClaudeCode.name) < _KEEPS_ITS_WINDOW:
        return "this Claude Code has only a 200k window behind a proxy; `claude update` gives it 1M"
    return ""


def _managed() -> Layer:
    return read_layer(Path(_MANAGED.get(sys.platform, "/etc/claude-code")) / "managed-settings.json")


def _variables(layers: list[Layer]) -> list[Layer]:
    tables = ((layer, layer.values.get("env")) for layer in layers)
    return [layer._replace(values=table) for layer, table in tables if isinstance(table, Mapping)]


def _layers(invocation: Invocation) -> list[Layer]:
    """Strongest first; the last is the environment."""
    arguments, folder = invocation.arguments, invocation.folder
    state = read_layer(invocation.settings_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    user = invocation.settings_folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    is_trusted = arguments.has("-p", "--print") or any(
        dig(state.values, "projects", parent.as_posix(), "hasTrustDialogAccepted")
        for parent in (folder, *folder.parents)
    )
    files = [
        ("local", folder / ".claude/settings.local.json"),
        ("local", git_root(folder) / ".claude/settings.local.json"),
        ("project", folder / ".claude/settings.json"),
        ("user", user),
    ]
    sources = arguments.value("--setting-sources") if arguments.has("--setting-sources") else None
    sources = "" if arguments.has("--restricted") else sources
    read = [
        read_layer(path, is_trusted or path == user)
        for kind, path in files
        if sources is None or kind in sources
    ]
    return [_given(invocation), *read, state, Layer("the environment", {"env": invocation.environment})]


def _given(invocation: Invocation) -> Layer:
    value = invocation.arguments.value("--settings")
    if not value or value.lstrip().startswith("{"):
        return parse_layer(value, "--settings")
    if not os.path.isfile(invocation.folder / value):  # noqa: PTH113 - Path's raises for a long name
        # The value is not shown, since it may be mistyped JSON that holds a key.
        raise ScrimpError("--settings is not a file; give a file or the JSON itself")
    return read_layer(invocation.folder / value, kind="json")


def _movable(invocation: Invocation) -> Mapping[str, Any]:
    """The user's `--settings`, fit for another file: a rule's `/path` starts at its own file's folder."""
    source, settings, _ = _given(invocation)
    folder = invocation.folder if source == "--settings" else Path(source).parent

    def anchored(rule: object) -> object:
        start = re.match(r"(?:Read|Edit|Write)\((?=/[^/])", rule) if isinstance(rule, str) else None
        return f"{start[0]}/{folder.as_posix()}{start.string[start.end() :]}" if start else rule

    lists = {kind: dig(settings, "permissions", kind) for kind in ("allow", "ask", "deny")}
    rules = {kind: list(map(anchored, items)) for kind, items in lists.items() if isinstance(items, list)}
    return merged(settings, {"permissions": rules}) if rules else settings
