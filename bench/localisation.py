"""How often `scrimp where` finds the files that a fix changed, beside BM25.

Acc@k counts an issue only when every changed file is in the first k. The weights are fitted on the
model-labelled issues of data/localisation_labels.tsv, and validated on real fixes in other projects.
"""

import argparse
import csv
import gzip
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from localisation_baseline import BM25
from localisation_fit import Example, fit
from localisation_releases import fetch

from scrimp.graph import open_graph
from scrimp.graph.index import open_for_reading
from scrimp.graph.lexical import Lexicon
from scrimp.graph.query import parse_query
from scrimp.graph.ranking import WEIGHTS, ScoredFile, score_files
from scrimp.syntax.source import definitions

LABELS = Path(__file__).parent / "data/localisation_labels.tsv"
SCRIMP = "scrimp where"
DEPTH = 20
NOTE_FILES = 3


@dataclass
class Outcome:
    split: str
    changed: list[str]
    example: Example
    confident: bool
    ranked: dict[str, list[str]]  # by system

    def places(self, system: str) -> list[float]:
        paths = list(map(as_installed, self.ranked[system][:DEPTH]))
        return [paths.index(path) + 1 if path in paths else np.inf for path in self.changed]


def as_installed(path: str) -> str:
    return path.removeprefix("src/").removeprefix("lib/")


def read_rows(file: Path) -> list[dict]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def fitting_rows(folder: Path) -> Iterator[dict]:
    issues = {row["id"]: row for row in read_rows(folder / "routing_swe.jsonl")}
    with LABELS.open(encoding="utf-8") as lines:
        for label in csv.DictReader(lines, delimiter="\t"):
            row = issues[label["id"]]
            yield row | label | {"issue": row["prompt"], "files": label["files"].split(), "split": "fitting"}


def user_turns(folder: Path) -> list[str]:
    turns = []
    for file in sorted(folder.glob("*.json.gz")):
        for message in json.loads(gzip.decompress(file.read_bytes()))["messages"]:
            if message["role"] == "user" and all(block["type"] == "text" for block in message["content"]):
                turns.append("\n".join(block["text"] for block in message["content"])[:20_000])
    return list(dict.fromkeys(turns))


def example_of(project: str, candidates: list[ScoredFile], changed: list[str]) -> Example:
    paths = [each.path for each in candidates]
    signals = {name: np.array([each.prior * each.signals[name] for each in candidates]) for name in WEIGHTS}
    return Example(project, paths, signals, np.array([as_installed(path) in changed for path in paths]))


def queries_of(root: Path, row: dict) -> Iterator[tuple[str, str, list[str]]]:
    """The issue, and stand-ins for what people type: its title, its body, a name from the changed file."""
    changed = list(map(as_installed, row["files"]))
    yield row.get("split", "validation"), row["issue"], changed
    title, _, body = row["issue"].partition("\n")
    yield "titles", title, changed
    yield "bodies", body, changed
    for file in (root / folder / changed[0] for folder in ("", "src", "lib")):
        found = definitions(file.read_text("utf-8"), "python") if file.is_file() else []
        if names := [each.name for each in found if each.depth == 0]:
            yield "names", names[len(row["issue"]) % len(names)], changed[:1]


def measure(root: Path, home: Path, rows: list[dict]) -> Iterator[Outcome]:
    peers = {"plain BM25": BM25(root), "BM25, split names, no tests": BM25(root, code_aware=True)}
    with open_graph(root, home) as graph, closing(open_for_reading(graph.file)) as db:
        graph.refresh()
        for split, text, changed in (each for row in rows for each in queries_of(root, row)):
            ranking, query = graph.rank(text, DEPTH), parse_query(text)
            ranked = {name: peer.rank(text)[:DEPTH] for name, peer in peers.items()}
            ranked[SCRIMP] = [match.path for match in ranking.matches]
            candidates = score_files(db, query, Lexicon(db, query)) if query.weights else []
            example = example_of(rows[0]["group"], candidates, changed)
            yield Outcome(split, changed, example, ranking.confident, ranked)


def ablate(outcomes: list[Outcome]) -> None:
    """Fit again with each signal left out, so that the others can make up for it."""
    examples = [each.example for each in outcomes if each.split == "fitting"]
    print(f"Weights in use  {WEIGHTS}\nWeights fitted  {fit(examples, list(WEIGHTS))}")
    for signal in WEIGHTS:
        weights = fit(examples, [name for name in WEIGHTS if name != signal])
        for each in outcomes:
            each.ranked[f"  without {signal}"] = each.example.rank(weights)


def accuracy(outcomes: list[Outcome], system: str) -> str:
    worst = np.array([max(each.places(system)) for each in outcomes])
    return " ".join(f"{np.mean(figure):.3f}" for figure in (worst <= 1, worst <= 5, 1 / worst))


def print_table(splits: dict[str, list[Outcome]], systems: list[str]) -> None:
    print(
        f"\n{'Acc@1 Acc@5 MRR':30}"
        + "".join(f"{f'{name} ({len(rows)})':21}" for name, rows in splits.items())
    )
    for system in systems:
        print(f"{system:30}" + "    ".join(accuracy(rows, system) for rows in splits.values()))


def report(outcomes: list[Outcome]) -> None:
    splits, projects = defaultdict(list), defaultdict(list)
    for each in outcomes:
        splits[each.split].append(each)
        if each.split in ("validation", "fitting"):
            projects[each.example.project.partition("/")[2]].append(each)
    print_table(splits, list(outcomes[0].ranked))
    print_table(projects, ["plain BM25", SCRIMP])
    print(f"\nA changed file comes first / is in the first {NOTE_FILES}")
    for name, split in splits.items():
        for confident in (True, False):
            best = [min(each.places(SCRIMP)) for each in split if each.confident == confident]
            hits = " / ".join(str(sum(place <= k for place in best)) for k in (1, NOTE_FILES))
            print(f"{name:12}{'confident' if confident else 'not':10}{hits} of {len(best)}")


def false_alarms(roots: list[Path], home: Path, prompts: list[str]) -> str:
    alarms = 0
    for number, root in enumerate(roots):
        with open_graph(root, home) as graph:
            alarms += sum(graph.rank(prompt, 1).confident for prompt in prompts[number :: len(roots)])
    return f"{alarms} of {len(prompts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path, help="localisation.jsonl")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the releases")
    parser.add_argument("--python", default=sys.executable, help="the Python whose pip fetches them")
    parser.add_argument("--source", action="store_true", help="search source archives, with tests and docs")
    parser.add_argument("--fit", action="store_true", help="fit and ablate, with routing_swe.jsonl beside it")
    parser.add_argument("--unrelated", type=Path, help="a folder of conversations about other projects")
    arguments = parser.parse_args()
    rows = [*read_rows(arguments.issues), *(fitting_rows(arguments.issues.parent) if arguments.fit else ())]
    by_release = defaultdict(list)
    for row in rows:
        by_release[fetch(row["pypi"], arguments.cache, arguments.python, arguments.source)].append(row)
    with tempfile.TemporaryDirectory() as home:
        outcomes = [each for root, rows in by_release.items() for each in measure(root, Path(home), rows)]
        if arguments.fit:
            ablate(outcomes)
        report(outcomes)
        if arguments.unrelated:
            roots = [*{rows[0]["group"]: root for root, rows in by_release.items()}.values()]
            alarms = false_alarms(roots, Path(home), user_turns(arguments.unrelated))
            print("\nConfident on turns about other projects:", alarms)


if __name__ == "__main__":
    main()
