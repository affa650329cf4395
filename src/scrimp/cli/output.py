"""Readouts that survive a paste: a column of labels, a column of values, no boxes."""

from __future__ import annotations

import json
from collections.abc import Iterable

import click

from scrimp.reports.units import dollars as dollars

_STATE_COLOURS = {"good": "green", "warn": "yellow", "bad": "red"}


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_rows(rows: Iterable[tuple[str, str]], title: str = "", align: str = ">") -> None:
    table = [(printable(label), value) for label, value in rows]
    labels = max((len(label) for label, _ in table), default=0)
    values = max((len(value) for _, value in table), default=0)
    if title:
        click.echo(title)
    for label, value in table:
        click.echo(f"{'  ' if title else ''}{label:<{labels}}  {value:{align}{values}}".rstrip())


def state(word: str, tone: str) -> str:
    """Colour a state word; `tone` is good, warn or bad."""
    return click.style(word, fg=_STATE_COLOURS[tone])


def slot_name(slot: str, question: str | None = None) -> str:
    """A judge's slot goes by the start of its hash, which `--slot` accepts."""
    return f"{slot[:14]} ({question[:40]})" if question else slot[:14]


def printable(text: str) -> str:
    """Outside text with its control characters spelled out, so that it cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
