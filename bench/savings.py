"""What each feature saves, by the referee: recorded conversations through a real proxy to a stand-in.

    python bench/savings.py CONVERSATIONS [CASE...] [--every N]

With `--left-out DIR`, from `fit_risk.py --folds DIR`, each conversation is decided by models that were
fitted without its repository's owner.
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import scrimp
from referee.provider import SONNET
from referee.recording import Recording, recordings_at
from referee.replay import Conditions, replay_all, summary
from referee.servers import scrimp_up


class Case(NamedTuple):
    apply: str
    conditions: Conditions = Conditions()
    recovery: str = "shell"
    variables: str = ""


CASES = {
    "lossless": Case("codec", recovery="none"),
    "codec": Case("codec", Conditions(restart_at=(5, 20))),
    "sonnet-codec": Case("codec", Conditions(SONNET)),
    "sonnet-safe": Case("safe", Conditions(SONNET, restart_at=(30,))),
    "key": Case("auto", Conditions(client="key", pauses=True)),
    "key-long-mark": Case("auto", Conditions(client="key", pauses=True, cheap_long_entry=True)),
    "subscription": Case("auto", Conditions(client="subscription", pauses=True)),
}


def refereed(case: Case, recordings: Iterable[Recording], models: Path | None) -> Counter[str]:
    total, variables = Counter[str](), case.variables
    with tempfile.TemporaryDirectory() as folder:
        if models:
            copy = shutil.copytree(Path(scrimp.__file__).parent, Path(folder, "scrimp"))
            shutil.copytree(models, copy / "features", dirs_exist_ok=True)
            variables += f" PYTHONPATH={folder}"
        command = f"env {variables} {scrimp_up(case.apply, case.recovery)}"
        for _, tally in replay_all(recordings, command, case.conditions):
            total.update(tally)
    return total


def by_group(recordings: Iterable[Recording], folds: Path | None) -> dict[Path | None, Iterable[Recording]]:
    if folds is None:
        return {None: recordings}
    group, grouped = json.loads((folds / "groups.json").read_text()), {}
    for recording in recordings:
        grouped.setdefault(folds / str(group[recording.repository]), []).append(recording)
    return grouped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path, help="a folder of transcripts or of recordings")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--every", type=int, default=1, metavar="N")
    parser.add_argument("--left-out", type=Path, metavar="DIR")
    parser.add_argument("--no-restarts", action="store_true", help="each costs a start-up")
    options = parser.parse_args()
    for name in options.cases or CASES:
        case, total = CASES[name], Counter[str]()
        if options.no_restarts:
            case = case._replace(conditions=replace(case.conditions, restart_at=()))
        recordings = recordings_at(options.conversations, options.every)
        for models, members in by_group(recordings, options.left_out).items():
            total.update(refereed(case, members, models))
        print(json.dumps({"case": name, **summary(total)}), flush=True)


if __name__ == "__main__":
    main()
