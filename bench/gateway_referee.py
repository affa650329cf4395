"""The referee's replay through three replicas behind nginx, with faults, beside one process on SQLite.

    python bench/gateway_referee.py CONVERSATIONS --every 12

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
from pathlib import Path

from referee.provider import MODELS, OPUS
from referee.recording import Recording, recordings_at
from referee.replay import Conditions, replay, summary
from referee.servers import MESSAGES_PATH, Proxy, Upstream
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

    def post(self, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        answer = self._site.call(MESSAGES_PATH, "POST", body, self._token, headers)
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


def replayed(
    proxy: Proxy | Fleet, upstream: Upstream, recordings: list[Recording], model: str, faults: int
) -> dict[str, float]:
    total, count = Counter[str](), len(recordings)
    faulty = range(0, count, max(1, count // faults))[:faults] if faults else ()
    for number, recording in enumerate(recordings):
        conditions = Conditions(model, restart_at=[FAULT_STEP] if number in faulty else [])
        total.update(replay(recording, proxy, upstream, conditions))
    return summary(total) | {"cost": round(total["cost"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder of transcripts or of recordings")
    parser.add_argument("--model", choices=MODELS, default=OPUS)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth conversation")
    parser.add_argument("--faults", type=int, default=12, metavar="N")
    options = parser.parse_args()
    recordings, upstream = list(recordings_at(options.corpus, options.every)), Upstream()
    flags = ["--upstream", upstream.url, "--apply", "safe", "--recovery", "shell"]

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        folder, url = Path(scratch), postgres.new_database()
        with closing(open_store(folder / "operator", url)) as store:
            token = store.team.add("referee")
        with Deployment(folder, url, *flags) as site:
            fleet = Fleet(site, postgres, token)
            three = replayed(fleet, upstream, recordings, options.model, options.faults)
            three["faults"] = fleet.faults
        print(json.dumps({"three replicas": three}), flush=True)
        # In its default home, so that its envelopes name no --home either.
        command = f"env HOME={{home}} {shlex.join([*SCRIMP, 'up', *flags])} --port {{port}}"
        with Proxy(command, upstream, folder) as alone:
            one = replayed(alone, upstream, recordings, options.model, 0)
    print(json.dumps({"one process": one, "ratio of the bills": round(three["cost"] / one["cost"], 5)}))
    sys.exit(any(three[name] for name in MUST_BE_NONE))


if __name__ == "__main__":
    main()
