"""Fit the chance that withheld text is needed, and validate it on repositories left out of the fit.

    python bench/fit_risk.py ../shared/data/conversations [--write] [--folds DIR]

The labels depend on what other results show, so they are taken under the shipped policy. After a
large change, run it twice.
"""

import argparse
import json
import math
from collections import Counter, defaultdict
from pathlib import Path

import msgspec
from sklearn.metrics import roc_auc_score
from slot_replay import Recording, play, recordings

from scrimp.codecs import folds
from scrimp.codecs.frames import unwrap
from scrimp.codecs.reading import Reading
from scrimp.learning.evidence import uses
from scrimp.learning.logistic import Example, fit_risk
from scrimp.learning.needs import Needs
from scrimp.runtime.plugins import collect
from scrimp.slots import risk
from scrimp.slots.codec.names import NewNames
from scrimp.slots.codec.runner import Codecs
from scrimp.slots.codec.slot import CodecSlot
from scrimp.slots.codec.visible import Visible
from scrimp.slots.compact.stale import may_be_stubbed, measured
from scrimp.slots.relevance import Rules

VERSION = "1"
STALE_SAMPLED_EVERY = 8  # steps
GROUPS = 4


def names_of(site, view):
    reading = Reading(unwrap(site.result.text).text, site.intent)
    seen = Visible.of(view.history, before=view.fresh[0].index).names
    return NewNames(reading, view.focus, reading.body, lambda names: names.difference(seen)).measures()


def examples_of(recording: Recording) -> dict[str, list[Example]]:
    names, cuts, stale = [], [], []

    def note(view):
        for proposal in view.offered:
            edits = [(option.features, option.work_out()) for option in proposal.options if option.features]
            edits = [(features, edit.fields["gaps"]) for features, edit in edits if edit]
            # What is at stake grows with the result.
            weight = edits and math.sqrt(proposal.place.result.tokens / 1000) / len(edits)
            cuts.extend((proposal.place, features, gaps, weight) for features, gaps in edits)
            if edits:
                names.extend((proposal.place, *measure) for measure in names_of(proposal.place, view))
        if view.fresh and view.history.steps % STALE_SAMPLED_EVERY == 0:
            sites = [site for site in view.history.sites if may_be_stubbed(site, view)]
            stale.extend((old, view.history.steps) for old in measured(sites, view, Rules()))

    slot = CodecSlot(Codecs(collect("register_codecs", folds)), risk.shipped("codec"))
    history = play(recording, [slot], "claude-opus-5-6", note)
    needs = Needs(uses(history, recording.system))
    used = {site: needs.names(site) for site in history.sites}
    return {
        "name": [Example(features, name in used[site]) for site, name, features in names],
        "codec": [
            Example(features, needs.within(site, gaps), weight) for site, features, gaps, weight in cuts
        ],
        "compact": [Example(old.features, needs.from_step(old.site, step), 0.25) for old, step in stale],
    }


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
        split = {True: [], False: []}
        for repository, examples in by_repository.items():
            split[group[repository] == left_out] += examples
        model = fit_risk(split[False], VERSION)
        scored += [(model.chance(one.features), one.was_needed, one.weight) for one in split[True]]
        if keep:
            write(keep / str(left_out) / f"{name}.json", model)
    chances, labels, weights = zip(*scored, strict=True)
    auc = roc_auc_score(labels, chances, sample_weight=weights)
    print(f"{name}: {len(scored)} rows, AUC {auc:.3f} on owners left out")
    for low, high in ((0, 0.05), (0.05, 0.15), (0.15, 0.3), (0.3, 0.6), (0.6, 1)):
        rows = [row for row in scored if low <= row[0] < high]
        total = sum(weight for _, _, weight in rows) or 1
        said, seen = (sum(row[column] * row[2] for row in rows) / total for column in (0, 1))
        print(f"  {low:.2f} to {high:.2f}: {len(rows):5} rows, predicted {said:.3f}, needed {seen:.3f}")


def write(path: Path, model: risk.RiskModel) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(model)) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped models")
    parser.add_argument("--folds", type=Path, help="keep each left-out fit here, with its repositories")
    options = parser.parse_args()
    examples: dict[str, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    repositories: Counter[str] = Counter()
    for recording in recordings(options.conversations):
        repositories[recording.repository] += 1
        for name, rows in examples_of(recording).items():
            examples[name][recording.repository] += rows
    group = groups_of(repositories)
    for name, by_repository in examples.items():
        validate(name, by_repository, group, options.folds)
        if options.write:
            everything = [row for rows in by_repository.values() for row in rows]
            write(Path(risk.__file__).parent / "models" / f"{name}.json", fit_risk(everything, VERSION))
    if options.folds:
        (options.folds / "groups.json").write_text(json.dumps(group))


if __name__ == "__main__":
    main()
