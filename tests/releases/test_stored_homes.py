"""A home that a release wrote opens in this one, and its conversations go on with the same bytes.

Each folder here is one release's. To add the next, run this file with its version as the argument.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support.clients import CLIENTS, build_log  # noqa: E402
from support.command import scrimp  # noqa: E402
from support.direct import Direct  # noqa: E402
from support.provider import Provider  # noqa: E402
from support.proxy import ref_in  # noqa: E402

LOG = build_log(120)
READ = "".join(f"{n}\tvalue_{n} = compute({n}, 'a line of a file')\n" for n in range(1, 30))


@pytest.mark.parametrize("release", sorted(HERE.glob("*/store.sql")), ids=lambda path: path.parent.name)
def test_it_replays_expands_and_reports(release, tmp_path):
    shutil.copytree(release.with_name("originals"), tmp_path / "originals")
    with closing(sqlite3.connect(tmp_path / "scrimp.db")) as database:
        database.executescript(release.read_text(encoding="utf-8"))
    traffic = json.loads(release.with_name("traffic.json").read_bytes())
    assert (
        json.loads(scrimp("report", "--json", "--home", tmp_path).stdout)["totals"].items()
        >= traffic["totals"].items()
    )
    with Provider() as provider, Direct(tmp_path, provider, apply="none") as engine:
        for path, received, sent in traffic["requests"]:
            engine.post(path, received.encode())
            assert engine.prepared.outbound.body.decode() == sent != received
            assert engine.expand(ref_in(sent)) == LOG


def record(folder):
    with tempfile.TemporaryDirectory() as scratch:
        home, requests = Path(scratch), []
        with Provider() as provider, Direct(home, provider) as engine:
            for kind in CLIENTS:
                client = kind(engine, provider, f"Mend the build, by {kind.__name__}.")
                client.run(LOG)
                client.run(READ, tool="Read", file_path="a.txt")
                client.run(READ, tool="Read", file_path="a.txt", limit=99)
                requests.append([client.path, client.sent.decode(), engine.prepared.outbound.body.decode()])
        totals = json.loads(scrimp("report", "--json", "--home", home).stdout)["totals"]
        totals = {
            name: count for name, count in totals.items() if name == "requests" or name.endswith("put_tokens")
        }
        shutil.copytree(home / "originals", folder / "originals")
        with closing(sqlite3.connect(home / "scrimp.db")) as database:
            (folder / "store.sql").write_text("\n".join(database.iterdump()) + "\n", encoding="utf-8")
    (folder / "traffic.json").write_text(
        json.dumps({"totals": totals, "requests": requests}, indent=1) + "\n"
    )


if __name__ == "__main__":
    record(HERE / sys.argv[1])
