"""OpenCode."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path

from scrimp.agents.agent import MCP_SERVER, BaseUrl, Choices, Invocation, Link, Wiring
from scrimp.agents.arguments import Arguments
from scrimp.agents.their_settings import (
    Layer,
    Table,
    base_url,
    dig,
    environment_layer,
    found,
    merged,
    parse_layer,
    read_layer,
    text_at,
)
from scrimp.core.features import Recovery
from scrimp.core.git import git_root

_INLINE = "OPENCODE_CONFIG_CONTENT"
_FILES = ("opencode.jsonc", "opencode.json")
# By upstream: OpenCode's name for the provider, the start of its variables, and the API's version.
_PROVIDERS = {
    "anthropic": ("anthropic", "ANTHROPIC", "/v1"),
    "openai": ("openai", "OPENAI", "/v1"),
    "gemini": ("google", "GOOGLE_GENERATIVE_AI", "/v1beta"),
}
_UPSTREAM_OF_PACKAGE = {"@ai-sdk/anthropic": "anthropic", "@ai-sdk/google": "gemini"}


class OpenCode:
    name = "opencode"
    title = "OpenCode"
    install = "npm install -g opencode-ai"
    resume = "--continue"
    recoveries = (Recovery.MCP, Recovery.SHELL, Recovery.NONE)
    expand_tool = ""
    sends_headers = True

    def choices(self, invocation: Invocation) -> Choices:
        providers, chosen = _providers(invocation), _chosen_provider(invocation, _layers(invocation))
        relayed = [name for name, _ in providers.values()]
        is_direct = chosen not in relayed if chosen else not relayed
        return Choices(
            base_urls=found(**{upstream: own for upstream, (_, own) in providers.items()}),
            warning="this model's provider does not pass through scrimp" if is_direct else "",
            needs_hooks=is_direct,
            model=invocation.arguments.value("-m", "--model").rpartition("/")[2],
            configured_model=text_at(_layers(invocation), "model"),
            effort=invocation.arguments.has("--variant"),
        )

    def wire(self, invocation: Invocation, link: Link) -> Wiring:
        ours: Table = {"provider": {}}
        for upstream, (provider, own) in _providers(invocation).items():
            options = {"baseURL": link.url_for(own, _PROVIDERS[upstream][2]), "headers": dict(link.headers)}
            ours["provider"][provider] = {"options": options}
        if link.recovery is Recovery.MCP:
            # With the tool gate applied or not: a resumed thread must find the tools that it had.
            ours["mcp"] = {MCP_SERVER: {"type": "local", "command": [*link.mcp_command, "--load-tools"]}}
        layers = _layers(invocation)
        # A single word stands for every tool, and our table would take its place.
        if link.recovery is Recovery.MCP and not any(_has_one_rule(layer) for layer in layers):
            ours["permission"] = {f"{MCP_SERVER}_{tool}": "allow" for tool in ("expand", "load_tools")}
        if link.restore_script:
            plugin = Path(__file__).with_name("opencode.js").as_uri()
            ours["plugin"] = [*(layers[0].values.get("plugin") or []), plugin]
        return Wiring(invocation.arguments, {_INLINE: json.dumps(merged(layers[0].values, ours))})

    def with_task(self, arguments: Arguments, prompt: str, model: str) -> Arguments:
        arguments = arguments.with_option("--model", model)
        return (
            arguments.with_operand(prompt)
            if "run" in arguments
            else arguments.with_option("--prompt", prompt)
        )


def _has_one_rule(layer: Layer) -> bool:
    return isinstance(layer.values.get("permission"), str)


def _chosen_provider(invocation: Invocation, layers: list[Layer]) -> str:
    return (invocation.arguments.value("-m", "--model") or text_at(layers, "model")).partition("/")[0]


def _providers(invocation: Invocation) -> dict[str, tuple[str, BaseUrl | None]]:
    """By upstream. Naming a provider enables it, so only those that the user has set up are named."""
    layers, variables = _layers(invocation), [environment_layer(invocation.environment)]
    log_ins = read_layer(invocation.settings_folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
    chosen = _chosen_provider(invocation, layers)
    providers = {
        upstream: (name, _base_url(invocation, layers, name) or base_url(variables, f"{prefix}_BASE_URL"))
        for upstream, (name, prefix, _) in _PROVIDERS.items()
        if name == chosen
        or name in log_ins.values
        or text_at(variables, f"{prefix}_API_KEY")
        or text_at(layers, "provider", name)
    }
    is_built_in = any(chosen == name for name, _, _ in _PROVIDERS.values())
    package = text_at(layers, "provider", chosen, "npm")
    is_signed = "amazon-bedrock" in chosen + package  # for AWS, and for the address that it is sent to
    if not is_built_in and not is_signed and (own := _base_url(invocation, layers, chosen)):
        providers[_UPSTREAM_OF_PACKAGE.get(package, "openai")] = (chosen, own)
    return providers


def _base_url(invocation: Invocation, layers: list[Layer], provider: str) -> BaseUrl | None:
    own = base_url(layers, "provider", provider, "options", "baseURL")
    if not own:
        return None
    return replace(
        own, url=re.sub(r"\{env:(\w+)\}", lambda m: dig(invocation.environment, m[1]) or "", own.url)
    )


def _layers(invocation: Invocation) -> list[Layer]:
    """Strongest first."""
    environment, root = invocation.environment, git_root(invocation.folder)
    project = [invocation.folder, *invocation.folder.parents]
    if (root / ".git").exists():  # outside a repository it reads every parent
        project = project[: project.index(root) + 1]
    folders = [
        invocation.settings_folder("OPENCODE_CONFIG_DIR", ".opencode"),
        *(folder / ".opencode" for folder in project),
        *project,
    ]
    user = invocation.settings_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    files = [
        *(folder / name for folder in folders for name in _FILES),
        invocation.folder / environment.get("OPENCODE_CONFIG", ""),
        *(user / name for name in (*_FILES, "config.json")),
    ]
    return [parse_layer(environment.get(_INLINE, ""), _INLINE), *map(read_layer, files)]
