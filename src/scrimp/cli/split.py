"""`scrimp split`: the examples as a training and a test file."""

import json
from pathlib import Path

import click

from scrimp.cli.options import home_option, json_option, rows_option, store_option, user_option
from scrimp.cli.output import print_json, print_rows, printable
from scrimp.core.errors import ScrimpError
from scrimp.core.home import write_private
from scrimp.learning.export import example_line
from scrimp.learning.loop import Learning
from scrimp.learning.rows import read_rows
from scrimp.learning.scoring import split


@click.command("split")
@rows_option
@click.option("--seed", type=int, default=0, help="Another number gives another split.  [default: 0]")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where to write.  [default: `split` in the home]",
)
@json_option
@home_option
@store_option
@user_option
def command(
    rows: Path | None,
    seed: int,
    out: Path | None,
    as_json: bool,
    home: Path,
    store: str | None,
    user: str | None,
) -> None:
    """Write the examples to train.jsonl and test.jsonl: about a fifth to test on, by whole conversations.

    Duplicates are dropped, and the same seed gives the same files.
    """
    learning = Learning.open(home, store, user)
    out = out or home / "split"
    given = {row.example.key: row for row in read_rows(rows)} if rows else {}
    examples = [row.example for row in given.values()] or learning.examples()
    if len({one.conversation for one in examples}) < 2:
        raise ScrimpError("a split needs examples from two conversations; see `scrimp learn`")
    sides = dict(zip(("train", "test"), split(examples, seed), strict=True))
    if rows and rows.resolve() in [(out / f"{name}.jsonl").resolve() for name in sides]:
        raise ScrimpError(f"that would overwrite {rows}; choose another folder with --out")
    found = {}
    for name, side in sides.items():
        lines = (given[one.key].line if given else json.dumps(example_line(one)) for one in side)
        path = _write(out / f"{name}.jsonl", "".join(f"{line}\n" for line in lines))
        found[name] = {
            "path": path,
            "rows": len(side),
            "conversations": len({one.conversation for one in side}),
        }
    if as_json:
        print_json({"seed": seed, **found})
        return
    for name, facts in found.items():
        counts = [(key, f"{facts[key]:,}") for key in ("rows", "conversations")]
        print_rows(counts, f"To {name} on: {printable(str(facts['path']))}")


def _write(path: Path, text: str) -> str:
    try:
        write_private(path, text.encode())
    except OSError as error:
        raise ScrimpError(
            f"cannot write {path} ({error.strerror}); choose another folder with --out"
        ) from error
    return str(path)
