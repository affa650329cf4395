"""Fuzz one of our own parsers, guided by coverage. It needs `pip install atheris`.

    python fuzz/run.py spans|requests|streams|references|transcripts|codecs [-max_total_time=60]

The targets and their first inputs are in tests/faults. A failing input is left in the working folder.
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

with atheris.instrument_imports(include=["scrimp"]):
    from faults.examples import EXAMPLES
    from faults.targets import TARGETS


def main(target: str = "", *options: str) -> None:
    if target not in TARGETS:
        sys.exit(f"name a target: {', '.join(TARGETS)}")
    with tempfile.TemporaryDirectory(prefix="scrimp-fuzz-") as corpus:
        for number, example in enumerate(EXAMPLES[target]):
            Path(corpus, str(number)).write_bytes(example)
        defaults = ["-max_total_time=60", "-max_len=10000", "-timeout=20"]
        atheris.Setup([sys.argv[0], corpus, *defaults, *options], TARGETS[target])
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
