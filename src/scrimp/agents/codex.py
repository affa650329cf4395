"""Codex CLI."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from scrimp.agents.base import (
    MCP_SERVER,
    Agent,
    Arguments,
    BaseUrl,
    Invocation,
    ProxyEndpoint,
    UserChoices,
    Wiring,
)
from scrimp.agents.config_files import (
    ConfigLayer,
    base_url,
    dig,
    environment_layer,
    network_variables,
    only_set,
    read_layer,
    text_at,
)
from scrimp.core.features import Recovery

_CONFIG = ("-c", "--config")
_BUILT_IN = "openai"
_PATH = "shell_environment_policy.set.PATH"


class Codex(Agent):
    """Wired by `-c` overrides of its settings."""

    name = "codex"
    title = "Codex"
    install = "npm install -g @openai/codex"
    resume = "resume --last"
    expand_tool = f"mcp__{MCP_SERVER}__expand"

    def choices(self, invocation: Invocation) -> UserChoices:
        layers, given = _layers(invocation), _overrides(invocation.arguments)
        own = _own_base_url(layers)
        return UserChoices(
            # A gateway of the user's gets a ChatGPT log-in's requests too.
            base_urls=only_set(openai=own, chatgpt=own),
            network=network_variables(_variables(invocation), "CODEX_CA_CERTIFICATE"),
            model=invocation.arguments.value("-m", "--model") or text_at(given, "model"),
            configured_model=text_at(layers, "model"),
            effort=bool(text_at(given, "model_reasoning_effort")),
            bypass=_bypass(invocation, layers),
        )

    def wire(self, invocation: Invocation, endpoint: ProxyEndpoint) -> Wiring:
        layers = _layers(invocation)
        settings, environment = _route(layers, endpoint)
        if endpoint.recovery is Recovery.MCP:
            command, *arguments = endpoint.mcp_command
            # Requests do not list the tool, so the proxy could not tell that it had failed to start.
            server = {"command": command, "args": arguments, "required": True, "startup_timeout_sec": 60}
            settings[f"mcp_servers.{MCP_SERVER}"] = server
        if endpoint.recovery is Recovery.SHELL:  # its login shell would set the PATH afresh
            own = text_at(layers, *_PATH.split(".")) or invocation.environment.get("PATH", "")
            settings[_PATH] = endpoint.path_with_scrimp(own)
        words = [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]
        # Beside the user's own: some versions drop those before a subcommand when more follow it.
        return Wiring(invocation.arguments.with_after(_CONFIG, *words), environment)


def _bypass(invocation: Invocation, layers: list[ConfigLayer]) -> str:
    provider = _provider(layers)
    is_aws = provider.startswith("amazon-bedrock") or text_at(layers, "model_providers", provider, "aws")
    if is_aws and not text_at(_variables(invocation), "AWS_BEARER_TOKEN_BEDROCK"):
        return "Codex signs this provider's requests for AWS"
    if invocation.arguments.has("--oss") or (provider != _BUILT_IN and not _own_base_url(layers)):
        return "this provider has no base_url"
    return ""


def _route(layers: list[ConfigLayer], endpoint: ProxyEndpoint) -> tuple[dict[str, object], dict[str, str]]:
    """Point the provider at the proxy. It keeps its name if it can, as `resume` lists only its sessions."""
    provider, own = _provider(layers), _own_base_url(layers)
    url = endpoint.url_for(own)
    if provider == _BUILT_IN and not endpoint.headers:
        return {"openai_base_url": url}, {}
    settings: dict[str, object] = {}
    if provider == _BUILT_IN:  # which takes no headers
        provider = settings["model_provider"] = MCP_SERVER
        settings[f"model_providers.{provider}"] = {"name": "OpenAI", "requires_openai_auth": True}
    settings[f"model_providers.{provider}.base_url"] = url
    variables = {header: f"SCRIMP_HEADER_{number}" for number, header in enumerate(endpoint.headers)}
    settings |= {f"model_providers.{provider}.env_http_headers.{h}": name for h, name in variables.items()}
    return settings, {name: endpoint.headers[header] for header, name in variables.items()}


def _provider(layers: list[ConfigLayer]) -> str:
    return text_at(layers, "model_provider") or _BUILT_IN


def _own_base_url(layers: list[ConfigLayer]) -> BaseUrl | None:
    if (provider := _provider(layers)) == _BUILT_IN:
        return base_url(layers, "openai_base_url")
    return base_url(layers, "model_providers", provider, "base_url")


def _layers(invocation: Invocation) -> list[ConfigLayer]:
    """Read its settings, strongest first. Neither a project's file nor OPENAI_BASE_URL moves its provider."""
    arguments, home = invocation.arguments, invocation.settings_folder("CODEX_HOME", ".codex")
    user = [] if arguments.has("--ignore-user-config") else [read_layer(home / "config.toml")]
    if profile := arguments.value("-p", "--profile") or text_at(user, "profile"):
        inside = [ConfigLayer(layer.source, dig(layer.values, "profiles", profile) or {}) for layer in user]
        user = [read_layer(home / f"{profile}.config.toml"), *inside, *user]
    return [*_overrides(arguments), *user, read_layer(Path("/etc/codex/config.toml"))]


def _variables(invocation: Invocation) -> list[ConfigLayer]:
    dotenv = read_layer(invocation.settings_folder("CODEX_HOME", ".codex") / ".env")
    return [dotenv, environment_layer(invocation.environment)]


def _overrides(arguments: Arguments) -> list[ConfigLayer]:
    return [ConfigLayer("-c", _override(text)) for text in reversed(arguments.values(*_CONFIG))]


def _override(text: str) -> Mapping[str, object]:
    key, _, literal = text.partition("=")
    try:
        value = tomllib.loads(f"value={literal}")["value"]
    except ValueError:
        value = literal.strip().strip("\"'")
    *outer, name = key.strip().split(".")
    table = {name: value}
    for section in reversed(outer):
        table = {section: table}
    return table


def _toml(value: object) -> str:
    """Write a value as an array's item, where a table takes one line."""
    array = tomlkit.array()
    array.append(value)
    return array.as_string()[1:-1]
