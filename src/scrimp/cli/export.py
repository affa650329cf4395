"""`scrimp export`: every decision with its label, as JSON lines."""

import json
from pathlib import Path

import click

from scrimp.cli.options import home_option, json_option, store_option, user_option
from scrimp.learning.export import DecisionTexts, decision_line, example_line
from scrimp.learning.loop import Learning


@click.command("export")
@click.option(
    "--text", is_flag=True, help="Add the text that was judged, where it was kept. It may hold secrets."
)
@json_option
@home_option
@store_option
@user_option
def command(text: bool, as_json: bool, home: Path, store: str | None, user: str | None) -> None:
    """Print every decision, with its features, its label and the version that decided.

    Each is one line of JSON. The examples from imported transcripts follow.
    """
    learning = Learning.open(home, store, user)
    click.get_current_context().call_on_close(learning.store.close)
    text_of = DecisionTexts(learning.store, learning.user).of if text else None
    for labelled in learning.traffic.labelled():
        click.echo(json.dumps(decision_line(labelled, learning.traffic.labels, text_of)))
    for example in learning.store.training.examples(learning.user):
        click.echo(json.dumps(example_line(example)))
