"""Fit the chance that withheld text is needed, and validate it on repositories left out of the fit.

    python bench/fit_risk.py DATA/conversations [--write] [--folds DIR]

It takes the path of `scrimp learn PATH` and `scrimp retrain --run`, but fits from nothing.
The labels depend on what other results show, so they are taken under the shipped policy. After a
large change, run it twice.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import msgspec
from sklearn.metrics import roc_auc_score
from slot_replay import recordings

from scrimp.core import linear
from scrimp.core.examples import CODEC, COMPACT, NEEDED, Example
from scrimp.features.codec.runner import CodecRunner
from scrimp.features.codec.slot import CodecSlot
from scrimp.features.deep.slot import DeepSlot
from scrimp.learning.learners import RiskLearner
from scrimp.learning.playback import examples_in

VERSION = "1"
MODELS = (CODEC, COMPACT)
GROUPS = 4


def codec_slot(codec: linear.LinearModel) -> CodecSlot:
    return DeepSlot(CodecRunner(), lambda: codec)


def harvest(folder: Path) -> tuple[dict[str, dict[str, list[Example]]], Counter[str]]:
    """The examples by model and repository, and each repository's count of conversations."""
    examples = {name: defaultdict(list) for name in MODELS}
    repositories: Counter[str] = Counter()
    slot = codec_slot(linear.shipped(CODEC))
    for recording in recordings(folder):
        repositories[recording.repository] += 1
        for example in examples_in(recording.played(), slot):
            if example.predictor in examples:
                examples[example.predictor][recording.repository].append(example)
    return examples, repositories


def fit(name: str, by_repository: dict[str, list[Example]], left_out: set[str]) -> linear.LinearModel:
    kept = [row for repository, rows in by_repository.items() if repository not in left_out for row in rows]
    return RiskLearner(name, rules=None).fit(kept, VERSION)


def groups_of(repositories: Counter[str]) -> dict[str, int]:
    """Whole owners, dealt out from the largest so that the groups come out about even."""
    owners: Counter[str] = Counter()
    for repository, count in repositories.items():
        owners[repository.partition("/")[0]] += count
    sizes, group = [0] * GROUPS, {}
    for owner, count in owners.most_common():
        group[owner] = sizes.index(min(sizes))
        sizes[group[owner]] += count
    return {repository: group[repository.partition("/")[0]] for repository in repositories}


def validate(
    name: str, by_repository: dict[str, list[Example]], group: dict[str, int], keep: Path | None
) -> None:
    scored = []
    for left_out in range(GROUPS):
        held = {repository for repository in by_repository if group[repository] == left_out}
        model = fit(name, by_repository, held)
        rows = (row for repository in held for row in by_repository[repository])
        scored += [(model.chance(one.features), one.label == NEEDED, one.weight) for one in rows]
        if keep:
            write(keep / str(left_out) / linear.shipped_file(name), model)
    chances, labels, weights = zip(*scored, strict=True)
    auc = roc_auc_score(labels, chances, sample_weight=weights)
    print(f"{name}: {len(scored)} rows, AUC {auc:.3f} on owners left out")
    for low, high in ((0, 0.05), (0.05, 0.15), (0.15, 0.3), (0.3, 0.6), (0.6, 1)):
        rows = [row for row in scored if low <= row[0] < high]
        total = sum(weight for _, _, weight in rows) or 1
        said, seen = (sum(row[column] * row[2] for row in rows) / total for column in (0, 1))
        print(f"  {low:.2f} to {high:.2f}: {len(rows):5} rows, predicted {said:.3f}, needed {seen:.3f}")


def write(path: Path, model: linear.LinearModel) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(model)) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped models")
    parser.add_argument("--folds", type=Path, help="keep each left-out fit here, with its repositories")
    options = parser.parse_args()
    examples, repositories = harvest(options.conversations)
    group = groups_of(repositories)
    for name, by_repository in examples.items():
        validate(name, by_repository, group, options.folds)
        if options.write:
            write(
                Path(linear.__file__).parents[1] / "features" / linear.shipped_file(name),
                fit(name, by_repository, set()),
            )
    if options.folds:
        (options.folds / "groups.json").write_text(json.dumps(group))


if __name__ == "__main__":
    main()
