"""`scrimp run`: an agent, through the proxy."""

from __future__ import annotations

import os
import shlex
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from scrimp.agents.agent import Invocation
from scrimp.agents.arguments import Arguments
from scrimp.agents.executable import find_program
from scrimp.agents.launch import Launch
from scrimp.agents.process import exit_as
from scrimp.agents.registry import agent_named
from scrimp.agents.task import on_task
from scrimp.cli.options import gateway_option, home_option
from scrimp.cli.proxy_options import proxy_options, settings_flags
from scrimp.cli.through_gateway import run_through_gateway
from scrimp.core.errors import ScrimpError
from scrimp.core.features import Recovery
from scrimp.core.runs import LOCAL_USER, Run
from scrimp.core.settings import load_settings
from scrimp.daemon import files, proxy
from scrimp.learning.remote import judge_urls, judge_variables
from scrimp.reports.closing import closing_line
from scrimp.store.errors import StoreError
from scrimp.store.store import Store


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="AGENT")
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--observe", is_flag=True, help="Change nothing new; record what would be saved.")
@click.option("--prompt", metavar="TEXT", help="Start on this task, with a model that suits it.")
@proxy_options
@gateway_option
@home_option
def command(
    name: str, arguments: tuple[str, ...], observe: bool, prompt: str | None, home: Path, **flags: Any
) -> None:
    """Run an agent through scrimp, with the safe features applied. ARGS go to the agent.

    AGENT is claude, codex, gemini, opencode, omp, aider or hermes.
    """
    if observe and flags["apply"] is not None:
        raise ScrimpError("--observe applies nothing; give it or --apply, not both")
    if prompt is not None and not prompt.strip():
        raise ScrimpError("--prompt is empty; give the task's words, or leave it out")
    agent, folder = agent_named(name), Path.cwd()
    if not (program := find_program(agent.name)):
        raise ScrimpError(f"`{agent.name}` is not on your PATH; install it with `{agent.install}`")
    flags["gateway.url"] = flags.pop("gateway")
    settings = load_settings(home, settings_flags(**flags | {"apply": "none"} if observe else flags), folder)
    invocation = Invocation(Arguments(arguments), dict(os.environ), folder)
    launch = Launch(agent, invocation, agent.choices(invocation), settings, home)
    with closing(Store(home, settings.store)) as store:
        if prompt:
            launch = on_task(launch, store, prompt, may_route=not observe)
        if launch.is_routed:
            _say(f"starting on {launch.choices.model}; `scrimp explain` says why")
        if launch.choices.bypass:
            _say(
                f"{launch.choices.bypass}, so requests will not pass through scrimp; installed hooks stay on"
            )
            exit_as(launch.run_directly(program))
        if settings.gateway.url:
            exit_as(run_through_gateway(launch, program, flags, _say))
        run, secrets = _describe(launch, store, flags).split_secrets()
        store.runs.add(run)
        port = proxy.ensure_proxy(home, settings.port, settings.store)
        _say(launch.choices.warning)
        with proxy.kept_alive(home, port, run.id, secrets, settings.store):
            status = launch.run(program, launch.link(f"http://127.0.0.1:{port}/run/{run.id}", run), _say)
        _say(_last_line(launch, store, run))
    exit_as(status)


def _describe(launch: Launch, store: Store, flags: dict[str, Any]) -> Run:
    recovery = launch.recovery(flags["recovery"] and Recovery(flags["recovery"]))
    upstreams = launch.upstreams(flags["upstream"], partial(store.runs.get, LOCAL_USER))
    urls = [*msgspec.structs.astuple(upstreams), *judge_urls(launch.home, launch.settings)]
    keys = {
        name: os.environ[name] for name in judge_variables(launch.home, launch.settings) & os.environ.keys()
    }
    run = launch.describe(recovery, upstreams)
    return msgspec.structs.replace(
        run, identity=launch.choices.identity, connection=launch.connection(urls), environment=keys
    )


def _last_line(launch: Launch, store: Store, run: Run) -> str:
    try:
        line = closing_line(store, run.user, run.id)
        was_edited = any(e.saved_tokens or e.saved_usd for e in store.ledger.exchanges(run.user, run=run.id))
    except StoreError as error:  # the agent's exit status matters more
        return str(error)
    if not was_edited:
        return line
    options = [files.home_option(launch.home)]
    if run.recovery is not launch.recovery(None):  # the recovery tool is part of the prefix
        options.append(f"--recovery {run.recovery}")
    if (given := click.get_current_context().params["upstream"]) is not None:
        options.append(f"--upstream {shlex.quote(given)}")
    resume = " ".join(filter(None, ["scrimp run", run.agent, *options, "--", launch.agent.resume]))
    return f"{line}; resume with `{resume}`"


def _say(line: str) -> None:
    if line:
        with suppress(OSError):  # the terminal may be gone
            click.echo(f"scrimp: {line}", err=True)
