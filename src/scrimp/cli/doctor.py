"""`scrimp doctor`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from scrimp.cli.checks import run_checks
from scrimp.cli.options import colour_option, home_option, json_option, store_option
from scrimp.cli.output import print_json, printable, state

_TONES = {"ok": "good", "warn": "warn", "FAIL": "bad"}


@click.command("doctor")
@store_option
@json_option
@colour_option
@home_option
def command(store: str | None, as_json: bool, home: Path) -> None:
    """Try each part of scrimp, and name the fix for each that fails. It repairs nothing itself."""
    findings = []
    for finding in run_checks(home, store):
        findings.append(finding)
        if not as_json:
            word = state(f"{finding.state:<4}", _TONES[finding.state])
            click.echo(f"{word}  {finding.check:<9}  {printable(finding.detail)}")
    is_well = all(finding.state != "FAIL" for finding in findings)
    if as_json:
        print_json(
            {"ok": is_well, "checks": [one._asdict() | {"state": one.state.lower()} for one in findings]}
        )
    sys.exit(0 if is_well else 1)
