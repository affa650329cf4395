"""`scrimp uninstall`: take the hooks out, and keep the data."""

from __future__ import annotations

from pathlib import Path

import click

from scrimp.cli import hosts as shared
from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json, printable
from scrimp.daemon import files


@click.command("uninstall")
@shared.host_argument
@click.option("--scope", type=click.Choice(shared.SCOPES), help="[default: both]")
@shared.dry_run_option
@json_option
@colour_option
@home_option
def command(name: str | None, scope: str | None, dry_run: bool, as_json: bool, home: Path) -> None:
    """Remove what `scrimp setup` added, for you and for this project. Your data stays."""
    plan = []
    for host, target in list(shared.installed(home, name)):
        if scope in (None, target.scope):
            plan.append((host, target, host.changes(target, is_wanted=False)))
            if not dry_run:  # at once, since two scopes may share a file
                shared.carry_out(plan[-1:])
    if as_json:
        print_json(
            {"dry_run": dry_run, "hosts": shared.plan_as_json(plan), "resume": files.how_to_resume(home)}
        )
    elif not plan:
        click.echo("No hook is installed for you or for this project.")
    else:
        shared.print_plan(plan, is_made=not dry_run)
        purge = printable(f"scrimp purge --older-than 0d {files.home_option(home)}".strip())
        click.echo(
            f"Your data stays in {printable(str(home))}. `{purge}` deletes all but your settings, "
            "models and conversations that are still live."
        )
        click.echo(files.how_to_resume(home))
