"""Rebuild the tier model that ships with scrimp.

Usage: python bench/routing_train.py DATA
DATA holds conversations/*.json.gz. `bench/routing.py` measures the same fit on repositories left out.
"""

import argparse
import hashlib
from pathlib import Path

import msgspec
from routing_turns import load_recordings

from scrimp.features.route.tier import model as tier_model
from scrimp.features.route.tier.training import fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    examples = [example for one in load_recordings(parser.parse_args().data) for example in one.examples()]
    model = fit(examples, version="")
    version = "shipped-" + hashlib.sha256(msgspec.json.encode(model)).hexdigest()[:8]
    path = Path(tier_model.__file__).with_name("model.json")
    path.write_bytes(msgspec.json.encode(msgspec.structs.replace(model, version=version)) + b"\n")
    print(f"{version}: {len(model.weights)} weights from {len(examples)} turns, written to {path}")


if __name__ == "__main__":
    main()
