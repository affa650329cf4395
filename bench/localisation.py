"""How often `scrimp where` finds the files that a real fix changed, beside plain BM25.

Acc@k counts an issue only when every changed file is in the first k.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from localisation_baseline import PlainBM25
from localisation_releases import fetch

from scrimp.graph import Ranking, open_graph
from scrimp.graph.search.ranking import WEIGHTS

TUNED_ON = "sphinx-doc/sphinx"
DEPTH = 20
NOTE_FILES = 3


@dataclass
class Outcome:
    tuned: bool
    confident: bool
    places: dict[str, list[int]]  # by system: where each changed file came, from 1


def places(ranked: list[str], changed: list[str]) -> list[int]:
    paths = [path.removeprefix("src/") for path in ranked[:DEPTH]]  # a wheel drops the leading src/
    wanted = [path.removeprefix("src/") for path in changed]
    return [paths.index(path) + 1 if path in paths else sys.maxsize for path in wanted]


def paths_of(ranking: Ranking) -> list[str]:
    return [match.path for match in ranking.matches]


def measure(root: Path, home: Path, issues: list[dict]) -> list[Outcome]:
    baseline = PlainBM25(root)
    outcomes = []
    with open_graph(root, home) as graph:
        graph.refresh()
        for row in issues:
            ranking = graph.rank(row["issue"], DEPTH)
            ranked = {"plain BM25": baseline.rank(row["issue"]), "scrimp where": paths_of(ranking)}
            for signal in (*WEIGHTS, "role"):
                ranked[f"  without {signal}"] = paths_of(graph.rank(row["issue"], DEPTH, without=[signal]))
            found = {system: places(paths, row["files"]) for system, paths in ranked.items()}
            outcomes.append(Outcome(row["group"] == TUNED_ON, ranking.confident, found))
    return outcomes


def accuracy(outcomes: list[Outcome], system: str) -> str:
    worst = [max(outcome.places[system]) for outcome in outcomes]
    shares = [sum(place <= k for place in worst) / len(worst) for k in (1, 3, 5)]
    return " ".join(f"{share:.3f}" for share in (*shares, sum(1 / place for place in worst) / len(worst)))


def report(outcomes: list[Outcome]) -> None:
    splits = {
        "all": outcomes,
        "tuned on": [each for each in outcomes if each.tuned],
        "held out": [each for each in outcomes if not each.tuned],
    }
    splits = {f"{name} ({len(split)})": split for name, split in splits.items() if split}
    print(f"{'Acc@1 Acc@3 Acc@5 MRR':24}" + "".join(f"{name:27}" for name in splits))
    for system in outcomes[0].places:
        print(f"{system:24}" + "    ".join(accuracy(split, system) for split in splits.values()))
    print(f"\nA changed file comes first / is in the first {NOTE_FILES}")
    for name, split in splits.items():
        for confident in (True, False):
            best = [min(each.places["scrimp where"]) for each in split if each.confident == confident]
            hits = " / ".join(str(sum(place <= k for place in best)) for k in (1, NOTE_FILES))
            print(f"{name:16}{'confident' if confident else 'not':10}{hits} of {len(best)}")


def false_alarms(roots: list[Path], home: Path, prompts: list[str]) -> str:
    alarms = 0
    for root in roots:
        with open_graph(root, home) as graph:
            alarms += sum(graph.rank(prompt, 1).confident for prompt in prompts)
    return f"{alarms} of {len(prompts) * len(roots)}"


def read_rows(file: Path) -> list[dict]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path, help="localisation.jsonl")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the releases")
    parser.add_argument("--python", default=sys.executable, help="the Python whose pip fetches them")
    parser.add_argument("--source", action="store_true", help="search source archives, with tests and docs")
    parser.add_argument("--unrelated", type=Path, help="rows whose `prompt` is about no repository")
    arguments = parser.parse_args()
    by_release = defaultdict(list)
    for row in read_rows(arguments.issues):
        by_release[fetch(row["pypi"], arguments.cache, arguments.python, arguments.source)].append(row)
    with tempfile.TemporaryDirectory() as home:
        report([each for root, rows in by_release.items() for each in measure(root, Path(home), rows)])
        if arguments.unrelated:
            prompts = [row["prompt"] for row in read_rows(arguments.unrelated)[::10]]
            one_a_project = {rows[0]["group"]: root for root, rows in by_release.items()}
            print(
                "\nConfident on unrelated prompts:",
                false_alarms([*one_a_project.values()], Path(home), prompts),
            )


if __name__ == "__main__":
    main()
