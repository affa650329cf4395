"""The referee's replay through three replicas behind nginx, with faults, beside one process on SQLite.

    python bench/gateway_referee.py REFEREE DATA/conversations --every 12

It runs the files of deploy/, with TLS and a token. A fault kills one replica and restarts PostgreSQL between
two requests; the next fault brings that replica back with an empty home. It needs nginx and PostgreSQL.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections import Counter
from contextlib import closing
from importlib import import_module
from pathlib import Path

from scrimp.store import open_store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.command import SCRIMP
from support.gateway import Deployment
from support.postgres import Postgres

FAULT_STEP = 5
MUST_BE_NONE = ("conversations_failed", "warm_prefix_rewrites", "steps_with_protected_text_lost")


class Fleet:
    """What the referee needs of a proxy."""

    def __init__(self, site: Deployment, postgres: Postgres, token: str) -> None:
        self._site, self._postgres, self._token = site, postgres, token
        self.faults = 0

    def post(self, body: bytes, session: str) -> tuple[int, bytes]:
        headers = {
            "content-type": "application/json",
            "anthropic-version": "2023-06-01",
            "x-api-key": "sk-ant-dummy",
            "user-agent": "claude-cli/2.1.328 (external, cli)",
            "x-claude-code-session-id": session,
        }
        answer = self._site.call("/v1/messages?beta=true", "POST", body, self._token, headers)
        return answer.status, answer.body

    def crash_and_restart(self) -> None:
        replica = self.faults // 2 % 3
        if self.faults % 2:
            self._site.replace(replica)
        else:
            self._site.replicas[replica].kill()
        self._postgres.stop("immediate" if self.faults % 2 else "fast")
        self._postgres.start()
        self.faults += 1


def replayed(proxy: object, upstream: object, paths: list[Path], model: str, faults: int) -> dict[str, float]:
    referee, total = import_module("referee"), Counter[str]()
    faulty = set(paths[:: max(1, len(paths) // faults)][:faults]) if faults else set()
    for path in paths:
        options = argparse.Namespace(model=model, pauses=False, restart_at=[FAULT_STEP] * (path in faulty))
        total.update(referee.replay(referee.recordings.load(path), proxy, upstream, options))
    return referee.summary(total) | {"cost": round(total["cost"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("referee", type=Path, help="the referee's folder")
    parser.add_argument("corpus", type=Path, help="a folder of *.json.gz conversations")
    parser.add_argument("--model", default="claude-opus-5-6")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth conversation")
    parser.add_argument("--faults", type=int, default=12, metavar="N")
    options = parser.parse_args()
    sys.path.insert(0, str(options.referee))
    rig, paths = import_module("rig"), sorted(options.corpus.glob("*.json.gz"))[:: options.every]
    upstream = rig.Upstream()
    flags = [
        "--upstream",
        f"http://127.0.0.1:{upstream.server_port}",
        "--apply",
        "safe",
        "--recovery",
        "shell",
    ]

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        folder, url = Path(scratch), postgres.new_database()
        with closing(open_store(folder / "operator", url)) as store:
            token = store.team.add("referee")
        with Deployment(folder, url, *flags) as site:
            fleet = Fleet(site, postgres, token)
            three = replayed(fleet, upstream, paths, options.model, options.faults) | {"faults": fleet.faults}
        print(json.dumps({"three replicas": three}), flush=True)
        # In its default home, so that its envelopes name no --home either.
        alone = rig.Proxy(
            f"env HOME={{home}} {shlex.join([*SCRIMP, 'up', *flags])} --port {{port}}",
            upstream,
            folder,
            False,
        )
        try:
            one = replayed(alone, upstream, paths, options.model, 0)
        finally:
            alone.stop()
    print(json.dumps({"one process": one, "ratio of the bills": round(three["cost"] / one["cost"], 5)}))
    sys.exit(any(three[name] for name in MUST_BE_NONE))


if __name__ == "__main__":
    main()
