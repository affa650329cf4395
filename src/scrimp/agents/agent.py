"""What scrimp must know about one agent to launch it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from scrimp.agents.arguments import Arguments
from scrimp.core.callers import AgentIdentity
from scrimp.core.features import Recovery
from scrimp.core.settings import Upstreams
from scrimp.core.upstreams import version_in

MCP_SERVER = "scrimp"


@dataclass(frozen=True, slots=True)
class Invocation:
    """The agent as the user would have started it."""

    arguments: Arguments
    environment: Mapping[str, str]
    folder: Path

    def settings_folder(self, variable: str, under_home: str) -> Path:
        return Path(self.environment.get(variable) or Path.home() / under_home).expanduser()


@dataclass(frozen=True, slots=True)
class BaseUrl:
    """Where the user's own settings send one provider's traffic."""

    url: str
    source: str
    is_trusted: bool = True  # false for a project's file that the agent itself would ask about first


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    """What the user has already chosen for the agent."""

    base_urls: Mapping[str, BaseUrl] = field(default_factory=dict)  # by key of `Upstreams`
    network: Mapping[str, str] | None = None  # see `network_variables`; None means the shell's
    model: str = ""
    configured_model: str = ""  # in its settings and its own spelling: a default, which the router may change
    effort: bool = False
    can_recover: bool = True
    identity: AgentIdentity | None = None  # for an agent whose base URL other programs can inherit
    warning: str = ""
    bypass: str = ""  # why its requests cannot pass through scrimp; it is then started as it is
    needs_hooks: bool = False  # the model that it starts on is not relayed, though others may be


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """What the agent is to be connected to."""

    url: str
    upstreams: Upstreams
    recovery: Recovery
    scrimp: tuple[str, ...]  # how to start scrimp, whatever the PATH
    home: Path
    folder: Path  # where `Wiring.files` will be
    headers: Mapping[str, str] = field(default_factory=dict)  # for a proxy that asks for a token
    no_proxy: Mapping[str, str] = field(default_factory=dict)  # variables that must beat the user's own
    restore_script: Path | None = None  # see `children`; None where the user's own shell does the wiring

    @property
    def mcp_command(self) -> list[str]:
        return [*self.scrimp, "mcp", "--home", str(self.home)]

    @property
    def script(self) -> Path:
        """Alone in its folder, so that the agent's PATH gains no Python of ours."""
        return self.folder / "bin" / "scrimp"

    def path_with_scrimp(self, own: str) -> str:
        return os.pathsep.join([str(self.script.parent), own or os.defpath])

    def url_for(self, own: BaseUrl | None, version: str = "/v1") -> str:
        """For a client whose base URL includes the API's version. Any other path is in the upstream."""
        return self.url + (version_in(own.url) if own else version)

    def header_lines(self, own: str, separator: str = "\n") -> str:
        return separator.join(filter(None, [own, *map(": ".join, self.headers.items())]))


@dataclass(frozen=True, slots=True)
class Wiring:
    """How to start the agent so that it uses a `Link`. None of the user's files is written."""

    arguments: Arguments
    environment: Mapping[str, str] = field(default_factory=dict)  # added to the user's
    files: Mapping[str, str] = field(default_factory=dict)
    # What the agent's programs would see without scrimp, where its own files set a variable.
    own: Mapping[str, str | None] = field(default_factory=dict)
    hook: str = ""  # the variable that names a script for its shell to source
    warning: str = ""


class Agent(Protocol):
    name: str  # also its command
    title: str
    install: str  # the command that installs it
    resume: str  # its arguments for going on with the last conversation
    recoveries: tuple[Recovery, ...]  # those that can be attached, the default first
    expand_tool: str  # see `Run.expand_tool`
    sends_headers: bool  # whether `wire` passes on `Link.headers`

    def choices(self, invocation: Invocation) -> Choices: ...

    def wire(self, invocation: Invocation, link: Link) -> Wiring: ...

    def with_task(self, arguments: Arguments, prompt: str, model: str) -> Arguments:
        """Arguments that start on `prompt`, with `model` unless that is empty."""
