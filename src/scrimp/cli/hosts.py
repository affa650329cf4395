"""What the commands that deal with installed hooks share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from scrimp.agents import hosts
from scrimp.agents.hosts.host import Change, Host, Target, is_installed
from scrimp.agents.their_settings import repository_of
from scrimp.cli.output import print_rows, printable

host_argument = click.argument("name", metavar="[HOST]", type=click.Choice(list(hosts.ALL)), required=False)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
SCOPES = ("user", "project")

Plan = Sequence[tuple[Host, Target, list[Change]]]


def target_for(home: Path, scope: str) -> Target:
    return Target(home, repository_of(Path.cwd()) if scope == "project" else None)


def installed(home: Path, name: str | None = None) -> Iterator[tuple[Host, Target]]:
    """For the user, and for the project around the current folder."""
    for host in [hosts.ALL[name]] if name else hosts.ALL.values():
        targets = (target_for(home, scope) for scope in SCOPES)
        yield from ((host, target) for target in targets if is_installed(host, target))


def carry_out(plan: Plan) -> None:
    for _, _, changes in plan:
        for change in changes:
            change.make()


def plan_as_json(plan: Plan) -> list[dict[str, object]]:
    return [
        {
            "host": host.name,
            "scope": target.scope,
            "changes": [{"action": change.verb, "path": str(change.path)} for change in changes],
        }
        for host, target, changes in plan
    ]


def print_plan(plan: Plan, is_made: bool) -> None:
    for host, target, changes in plan:
        rows = [
            (f"{one.verb}d" if is_made else f"would {one.verb}", printable(str(one.path))) for one in changes
        ]
        print_rows(rows or [("already set up", "")], f"{host.title} ({target.scope})", align="<")
