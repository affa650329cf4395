"""What each feature saves, by the referee: recorded conversations through a real proxy to a stand-in.

    python bench/savings.py REFEREE DATA/conversations [CASE...] [--every N]

With `--left-out DIR`, from `fit_risk.py --folds DIR`, each conversation is decided by models that were
fitted without its repository's owner.
"""

import argparse
import gzip
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import scrimp

OPUS, SONNET = "claude-opus-5-6", "claude-sonnet-4-5"


class Case(NamedTuple):
    apply: str
    model: str = OPUS
    recovery: str = "shell"
    pauses: bool = False
    restart_at: tuple[int, ...] = ()
    variables: str = ""


CASES = {
    "lossless": Case("codec", recovery="none"),
    "codec": Case("codec", restart_at=(5, 20)),
    "sonnet-codec": Case("codec", SONNET),
    "sonnet-safe": Case("safe", SONNET, restart_at=(30,)),
    "pauses-safe": Case("safe", pauses=True),
    "pauses-refresh": Case("safe,keepalive", pauses=True, variables="SCRIMP_KEEPALIVE_CHOOSE_LIFETIME=false"),
    "pauses-keepalive": Case("safe,keepalive", pauses=True),
}


def refereed(case: Case, paths: list[Path], models: Path | None) -> Counter[str]:
    import recording
    import referee
    import rig

    upstream, total = rig.Upstream(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        variables = case.variables
        if models:
            copy = shutil.copytree(Path(scrimp.__file__).parent, Path(folder, "scrimp"))
            shutil.copytree(models, copy / "features", dirs_exist_ok=True)
            variables += f" PYTHONPATH={folder}"
        up = f"env {variables} {sys.executable} -m scrimp up --apply {case.apply} --recovery {case.recovery}"
        where = "--port {port} --upstream {upstream} --home {home}"
        proxy = rig.Proxy(f"{up} {where}", upstream, Path(folder), case.pauses)
        try:
            for path in paths:
                total.update(referee.replay(recording.load(path), proxy, upstream, case))
        finally:
            proxy.stop()
    return total


def by_group(paths: list[Path], folds: Path | None) -> dict[Path | None, list[Path]]:
    if folds is None:
        return {None: paths}
    group, grouped = json.loads((folds / "groups.json").read_text()), {}
    for path in paths:
        repository = json.loads(gzip.decompress(path.read_bytes()))["source"]["repo"]
        grouped.setdefault(folds / str(group[repository]), []).append(path)
    return grouped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("referee", type=Path)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--every", type=int, default=1, metavar="N")
    parser.add_argument("--left-out", type=Path, metavar="DIR")
    parser.add_argument("--no-restarts", action="store_true", help="each costs a start-up")
    options = parser.parse_args()
    sys.path.insert(0, os.fspath(options.referee))
    from referee import summary

    paths = sorted(options.conversations.glob("*.json.gz"))[:: options.every]
    for name in options.cases or CASES:
        case = CASES[name]._replace(restart_at=()) if options.no_restarts else CASES[name]
        total = Counter()
        for models, members in by_group(paths, options.left_out).items():
            total.update(refereed(case, members, models))
        print(json.dumps({"case": name, **summary(total)}), flush=True)


if __name__ == "__main__":
    main()
