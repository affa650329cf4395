"""One launch of an agent through the proxy."""

from __future__ import annotations

import os
import re
import secrets
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from scrimp.agents import children
from scrimp.agents.agent import Agent, BaseUrl, Choices, Invocation, Link, Wiring
from scrimp.agents.cleanup import deleted_if_killed
from scrimp.agents.executable import command_line
from scrimp.agents.launch_folders import launch_folder
from scrimp.agents.network import loopback_exception, network_variables
from scrimp.agents.process import run_to_its_end
from scrimp.agents.their_settings import environment_layer
from scrimp.agents.upstreams import choose_upstreams
from scrimp.core.connection import NODE_AUTHORITIES, Connection, connection_to
from scrimp.core.errors import ScrimpError
from scrimp.core.features import SAFE, Recovery, parse_features
from scrimp.core.home import write_private
from scrimp.core.hooks import HOSTS
from scrimp.core.runs import LOCAL_USER, Run
from scrimp.core.settings import Settings, Upstreams
from scrimp.core.upstreams import checked_upstreams, local_port
from scrimp.daemon import files as state
from scrimp.daemon import proxy
from scrimp.daemon.lifecycle import SCRIMP_COMMAND, is_free

_UNDER_RUN = "SCRIMP_RUN"  # tells installed hooks to leave results to the proxy
_RUN_URL = re.compile(r"http://(?:127\.0\.0\.1|localhost):\d+/run/(\w+)")


@dataclass(frozen=True, slots=True)
class Launch:
    agent: Agent
    invocation: Invocation
    choices: Choices
    settings: Settings
    home: Path
    is_routed: bool = False  # `choices.model` is the router's

    def recovery(self, asked: Recovery | None) -> Recovery:
        """One named on the command line must be possible. One from the settings is a preference."""
        possible = self.agent.recoveries
        if asked and asked not in possible:
            raise ScrimpError(f"{self.agent.title} cannot recover by {asked}; choose {' or '.join(possible)}")
        preferred = self.settings.recovery if self.settings.recovery in possible else None
        return (asked or preferred or possible[0]) if self.choices.can_recover else Recovery.NONE

    def upstreams(self, given: str | None, stored: Callable[[str], Run | None]) -> Upstreams:
        """Choose the upstreams. `stored` finds an earlier launch, such as the one that we are in."""

        def behind(base: BaseUrl) -> Upstreams | None:
            if (run := _RUN_URL.fullmatch(base.url)) and (outer := stored(run[1])):
                return outer.upstreams
            if not (health := self._own_proxy_at(base)):
                return None
            if "/run/" in base.url or "upstreams" not in health:
                raise ScrimpError(f"{base.source} names scrimp, which cannot say where it leads; unset it")
            if health.get("background"):  # it has not seen the user's variables
                return checked_upstreams(self.settings.upstreams)
            return msgspec.convert(health["upstreams"], Upstreams)

        chosen = choose_upstreams(self.settings.upstreams, self.choices.base_urls, given, behind)
        for url in set(msgspec.structs.astuple(chosen)):
            if self._own_proxy_at(BaseUrl(url, "the upstream")):
                raise ScrimpError(f"the upstream {url} is scrimp's own proxy; name the provider's URL")
        return chosen

    def _own_proxy_at(self, base: BaseUrl) -> dict[str, Any]:
        """Return the health of this home's proxy if it answers at `base`. Other programs use its port too."""
        port = local_port(base.url)
        if port is None or port not in (self.settings.port, proxy.last_port(self.home)):
            return {}
        if port == self.settings.port and is_free(port):  # or our proxy would take its place
            raise ScrimpError(
                f"nothing answers on port {port}, which {base.source} names; start it, or unset that"
            )
        return proxy.health_of(self.home, port)

    def connection(self, urls: Iterable[str]) -> Connection:
        """Return the connection that the agent would make to `urls` without scrimp."""
        connection = connection_to(urls, self._network)
        if connection.certificate:
            connection.tls_context()  # a wrong passphrase stops the launch, and not each request
        return connection

    @property
    def _network(self) -> Mapping[str, str]:
        if self.choices.network is not None:
            return self.choices.network
        return network_variables([environment_layer(self.invocation.environment)], NODE_AUTHORITIES)

    def describe(self, recovery: Recovery, upstreams: Upstreams) -> Run:
        settings = self.settings
        return Run(
            id=secrets.token_hex(8),
            user=LOCAL_USER,
            agent=self.agent.name,
            project=str(self.invocation.folder),
            apply=SAFE if settings.apply is None else parse_features(settings.apply),
            recovery=recovery,
            expand_tool=self.agent.expand_tool if recovery is Recovery.MCP else "",
            expand_options=state.home_option(self.home),
            chosen_model=self.choices.model,
            is_routed_at_launch=self.is_routed,
            exclude_models=settings.route.exclude,
            chosen_effort=self.choices.effort,
            holdout=settings.holdout,
            store_bodies=settings.store_bodies,
            upstreams=upstreams,
            codec=settings.codec,
            keep_tools=settings.tool_gate.keep,
            settings=None if settings.gateway.url else settings.for_launch(),
        )

    def link(self, url: str, run: Run) -> Link:
        return Link(
            url=url,
            upstreams=run.upstreams,
            recovery=run.recovery,
            scrimp=SCRIMP_COMMAND,
            home=self.home,
            folder=self.home / "launches" / (run.id or self.agent.name),
            no_proxy=loopback_exception(self._network),
        )

    def wire(self, link: Link) -> Wiring:
        """The agent's wiring with what all agents need, and its files written."""
        wiring, own = self.agent.wire(self.invocation, link), self.invocation.environment
        environment = {**wiring.environment, **link.no_proxy}
        if link.recovery is Recovery.SHELL:
            _write_script(link)
            environment["PATH"] = link.path_with_scrimp(own.get("PATH", ""))
        _write_files(link, wiring.files)
        return replace(wiring, environment=environment)

    def run(
        self, program: Path, link: Link, say: Callable[[str], None], files: Mapping[str, str] | None = None
    ) -> int:
        """Run the agent. `files` go into the launch's folder, beside those of its wiring."""
        with deleted_if_killed(link.folder), launch_folder(link.folder):
            wiring = self.wire(replace(link, restore_script=link.folder / children.SCRIPT))
            say(wiring.warning)
            added = dict(wiring.environment)
            if self.agent.name in HOSTS and not self.choices.needs_hooks:
                added[_UNDER_RUN] = "1"
            # The longer PATH is meant for the agent's shell.
            own = {name: self._own_environment.get(name) for name in added if name != "PATH"} | {**wiring.own}
            _write_files(link, {**(files or {}), children.SCRIPT: children.restore_script(own, wiring.hook)})
            environment = {**self._own_environment, **added, **children.saved_variables(own)}
            return run_to_its_end(command_line(program, wiring.arguments), environment)

    def run_directly(self, program: Path) -> int:
        """Run the agent as the user would have, with its installed hooks at work."""
        return run_to_its_end(command_line(program, self.invocation.arguments), self._own_environment)

    @property
    def _own_environment(self) -> dict[str, str]:
        outer = (_UNDER_RUN, children.SAVED_PREFIX)  # of a launch that we are in
        return {
            name: value for name, value in self.invocation.environment.items() if not name.startswith(outer)
        }


def _write_files(link: Link, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        write_private(link.folder / name, text.encode())
        if text.startswith("#!"):
            (link.folder / name).chmod(0o700)


def _write_script(link: Link) -> None:
    script = link.script
    line = f'SCRIMP_HOME={shlex.quote(str(link.home))} exec {shlex.join(link.scrimp)} "$@"'
    write_private(script, os.fsencode(f"#!/bin/sh\n{line}\n"))
    script.chmod(0o700)
    if sys.platform == "win32":
        write_private(script.with_suffix(".cmd"), f"@{subprocess.list2cmdline(link.scrimp)} %*\r\n".encode())
