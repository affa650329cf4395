"""`scrimp setup`: hooks, for those who want no proxy."""

from __future__ import annotations

import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from scrimp.agents import hosts
from scrimp.agents.executable import find_program
from scrimp.agents.hosts.host import Host
from scrimp.cli import hosts as shared
from scrimp.cli.options import colour_option, home_option, json_option
from scrimp.cli.output import print_json, print_rows, printable
from scrimp.core.errors import ScrimpError
from scrimp.core.home import prepare_home
from scrimp.core.settings import USER_FILE, Mode, TomlDocument, edit_settings_file, load_settings
from scrimp.daemon import files


@click.command("setup")
@shared.host_argument
@click.option("--scope", type=click.Choice(shared.SCOPES), default="user", show_default=True)
@click.option(
    "--judge/--no-judge",
    default=None,
    help="Keep the judge running, and add a skill for it. Its first start downloads a 23 MB model.",
)
@click.option("--judge-role", is_flag=True, help="The same, and make it oh-my-pi's own judge.")
@shared.dry_run_option
@click.option(
    "--verify-only", is_flag=True, help="Say whether each host's hook has recorded a real decision."
)
@json_option
@colour_option
@home_option
def command(
    name: str | None,
    scope: str,
    judge: bool | None,
    judge_role: bool,
    dry_run: bool,
    verify_only: bool,
    as_json: bool,
    home: Path,
) -> None:
    """Install hooks that shorten tool results and guard commands, without a proxy.

    HOST is claude, omp or opencode; without it, each that is found. Your other settings stay as they are.
    """
    if verify_only:
        sys.exit(0 if _verify(name, home, as_json) else 1)
    if sys.platform == "win32":
        raise ScrimpError("hooks need Linux, macOS or WSL; use `scrimp run` instead")
    load_settings(home)  # a mistake in the file is best reported now
    if judge_role and (judge is False or name not in (None, "omp")):
        raise ScrimpError("--judge-role is for omp, and needs the judge; drop it, or the other option")
    target = replace(shared.target_for(home, scope), judge=judge_role or judge)
    plan = [(host, target, host.changes(target, is_wanted=True)) for host in _chosen(name)]
    if not dry_run:
        prepare_home(home)
        shared.carry_out(plan)
        if target.judge is not None:
            edit_settings_file(home / USER_FILE, partial(_set_judge, target.judge, judge_role))
    for obstacle in filter(None, (host.obstacle(target) for host, _, _ in plan)):
        click.echo(f"scrimp: {printable(obstacle)}", err=True)
    if as_json:
        print_json({"dry_run": dry_run, "hosts": shared.plan_as_json(plan)})
        return
    shared.print_plan(plan, is_made=not dry_run)
    if dry_run and target.judge is not None:
        click.echo(f"It would also note the choice of judge in {printable(str(home / USER_FILE))}.")
    if not dry_run:
        verify = f"scrimp setup --verify-only {files.home_option(home)}".strip()
        click.echo(f"Start the agent anew, let it use a tool, then run `{verify}`.")


def _set_judge(is_wanted: bool, has_role: bool, document: TomlDocument) -> None:
    gates = document.setdefault("gates", {})
    gates["health"] = (Mode.APPLY if is_wanted else Mode.OFF).value
    if has_role or not is_wanted:
        gates["judge_role"] = has_role


def _chosen(name: str | None) -> list[Host]:
    if name:
        return [hosts.ALL[name]]
    found = [
        host for host in hosts.ALL.values() if find_program(host.name) or host.settings_folder().is_dir()
    ]
    if not found:
        raise ScrimpError(
            f"found none of {', '.join(hosts.ALL)}; install one, or name it to set it up anyway"
        )
    return found


def _verify(name: str | None, home: Path, as_json: bool) -> bool:
    from scrimp.daemon.control import (
        existing_store,
        last_hook_decision,  # these two import the database
    )

    names = list(dict.fromkeys(host.name for host, _ in shared.installed(home, name)))
    if not names:
        raise ScrimpError(f"no hook is installed here{f' for {name}' if name else ''}; run `scrimp setup`")
    latest: dict[str, str | None] = dict.fromkeys(names)
    if store := existing_store(home, load_settings(home).store):
        with closing(store):
            latest = {host: last_hook_decision(store, host) for host in names}
    if as_json:
        print_json([{"host": host, "verified": bool(at), "last_decision": at} for host, at in latest.items()])
    else:
        not_yet = "no decision yet; start it anew and let it use a tool, or run `scrimp doctor`"
        rows = [
            (hosts.ALL[host].title, f"verified: last decision {at}" if at else not_yet)
            for host, at in latest.items()
        ]
        print_rows(rows, align="<")
    return all(latest.values())
