"""Rebuild the router's two models that ship with scrimp.

Usage: python bench/routing_train.py DATA
DATA holds conversations/*.json.gz. `bench/routing.py` measures the same fit on repositories left out.
"""

import argparse
import hashlib
from pathlib import Path

import msgspec
from routing_turns import load_recordings
from tier_fit import fit

from scrimp.features.route import tier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    examples = [example for one in load_recordings(parser.parse_args().data) for example in one.examples()]
    fitted = fit(examples, version="")
    version = "shipped-" + hashlib.sha256(msgspec.json.encode(fitted)).hexdigest()[:8]
    for name, model in (("steps", fitted.steps), ("tier", fitted.model)):
        path = Path(tier.__file__).with_name(f"{name}.json")
        path.write_bytes(msgspec.json.encode(msgspec.structs.replace(model, version=version)) + b"\n")
        print(f"{version}: {len(model.weights)} weights from {len(examples)} turns, written to {path}")


if __name__ == "__main__":
    main()
