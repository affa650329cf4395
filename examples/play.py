"""Play a quiz, Snake and Tetris with the local judge, beside a random picker, and write a replay.

Usage: python examples/play.py [--seed 0] [--games 5] [--replay replay.html] [--json] [--home DIR]
"""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import click
from arena import Frame, at_random, by_judge, run
from quiz import Quiz
from snake import Snake
from tetris import Tetris

from scrimp import Choice, Scrimp, ScrimpError

GAMES = (Quiz, Snake, Tetris)


def open_with_a_model(home: Path | None) -> Scrimp:
    try:
        layer = click.get_current_context().with_resource(Scrimp(home))
    except ScrimpError as error:
        raise click.ClickException(str(error)) from error
    click.echo("Loading the judge's model, which the first run downloads.", err=True)
    trial = Choice("Which fits best?", {"weather": None, "food": None})
    answer = layer.judge("Will it rain tomorrow?", {"trial": trial})["trial"]
    if answer.abstained:  # it would pick at random, and its scores would mean nothing
        raise click.ClickException(
            answer.note or "the judge has no model; see `scrimp config get judge.model`"
        )
    return layer


def summary(games: list[list[Frame]]) -> dict[str, float]:
    scores = [frames[-1].score for frames in games]
    overridden = fmean(frame.played > 0 for frames in games for frame in frames)
    return {"mean": fmean(scores), "worst": min(scores), "best": max(scores), "overridden": overridden}


def replay_page(replays: object) -> str:
    data = json.dumps(replays, default=asdict, separators=(",", ":")).replace("<", "\\u003c")
    return Path(__file__).with_name("viewer.html").read_text(encoding="utf-8").replace("REPLAYS", data)


@click.command(help="Play a quiz, Snake and Tetris with the local judge, beside a random picker.")
@click.option("--seed", default=0, help="The first game's seed; that game is the one replayed.")
@click.option("--games", default=5, type=click.IntRange(1), show_default=True)
@click.option("--replay", default="replay.html", type=click.File("w", "utf-8"), show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--home", type=click.Path(path_type=Path), metavar="DIR", help="Folder for scrimp's state.")
def main(seed: int, games: int, replay: click.utils.LazyFile, as_json: bool, home: Path | None) -> None:
    pickers = {"judge": by_judge(open_with_a_model(home)), "random": at_random, "planner": None}
    scores, replays = {}, {}
    for game in GAMES:
        played = {
            name: [run(game(one), picker, one) for one in range(seed, seed + games)]
            for name, picker in pickers.items()
        }
        scores[game.__name__] = {name: summary(each) for name, each in played.items()}
        replays[game.__name__] = {
            "unit": game.unit,
            "judge": played["judge"][0],
            "random": played["random"][0],
        }
    replay.write(replay_page(replays))
    if as_json:
        click.echo(json.dumps(scores, indent=2))
        return
    for game in GAMES:
        click.echo(f"{game.__name__}, {game.unit}")
        for name, figures in scores[game.__name__].items():
            line = "{mean:5.1f}  ({worst} to {best}; {overridden:.0%} of picks overridden)".format(**figures)
            click.echo(f"  {name:8}{line}")
    click.echo(f"Open {replay.name} to watch.")


if __name__ == "__main__":
    main()
