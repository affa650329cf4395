"""`scrimp agents`: which agents are installed, and what each gets."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.agents.executable import find_program
from scrimp.agents.registry import known_agents
from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json, print_rows, state
from scrimp.core.features import Recovery

_GETS = {
    Recovery.MCP: "metering, shorter results, recovery by a tool",
    Recovery.SHELL: "metering, shorter results, recovery by the shell",
    Recovery.NONE: "metering",
}


@click.command("agents")
@json_option
@colour_option
@home_option
def command(as_json: bool, home: Path) -> None:
    """List the agents that `scrimp run` can launch, and what each gets."""
    agents = [(agent, find_program(name)) for name, agent in known_agents().items()]
    if as_json:
        print_json(
            [
                {
                    "name": agent.name,
                    "title": agent.title,
                    "installed": bool(program),
                    "path": program and str(program),
                    "recovery": agent.recoveries[0],
                    "install": agent.install,
                }
                for agent, program in agents
            ]
        )
        return
    words = {True: state("installed", "good"), False: state("not found", "warn")}
    rows = (
        (agent.name, f"{words[bool(program)]}  {_GETS[agent.recoveries[0]]}") for agent, program in agents
    )
    print_rows(rows, align="<")
    click.echo("\nStart one with `scrimp run AGENT`. For any other client, see `scrimp inject openai`.")
