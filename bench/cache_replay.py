"""The referee's replay of `auto` with pauses, in one process and on a made-up clock, which is much quicker.

    python bench/cache_replay.py CONVERSATIONS [--client subscription] [--cheap-long-entry] [--agent NAME]

The engine, the plan of refreshes and the bill are the real ones. Only the proxy's timers are left out.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from unittest import mock

from referee.blocks import events_of
from referee.recording import recordings_at
from referee.replay import Conditions, replay, summary
from scrimp.build import build_engine
from scrimp.core.features import AUTO, Recovery
from scrimp.core.pauses import SHORTEST_PAUSE
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.engine import Engine
from scrimp.engine.request import Inbound
from scrimp.features.keepalive.outcomes import note_answer
from scrimp.features.keepalive.refresh import CacheRefresher
from scrimp.providers.dialect import Reply
from scrimp.providers.meter import Meter
from scrimp.providers.registry import dialect_at

PATH = "/v1/messages"


class InProcess:
    """Stands in for both the proxy and the upstream of a replay, which sets `answer`."""

    busy = nullcontext()

    def __init__(self, engine: Engine) -> None:
        self.now, self._engine = time.time(), engine
        self._refresher: CacheRefresher | None = None
        self._planned = None

    def post(self, body: bytes, headers: Mapping[str, str]) -> tuple[int, bytes]:
        engine, waited = self._engine, self._refresher
        if waited and waited.waiting and waited.exchange.session == self._session(headers):
            waited.end(self.now)
        self.now += 0.001  # so that no two requests share a moment
        prepared = engine.prepare(self._inbound(body, headers))
        stream, reply = self._send(prepared.outbound.body)
        engine.finish(prepared, 200, reply)
        note_answer(engine, prepared, reply)
        engine.recorder.flush()
        self._refresher, self._planned = CacheRefresher.of(engine, prepared, reply), None
        return 200, stream

    def skip(self, seconds: float) -> None:
        self.now += seconds

    def wake(self) -> None:
        refresher = self._refresher
        if refresher and not refresher.waiting and self.now >= refresher.pause.at + SHORTEST_PAUSE:
            refresher.begin(self.now)
            self._planned = refresher.plan(self.now)
        if (refresh := self._planned) and self.now >= refresh.at:
            self._planned = None
            if (body := refresher.body_for(refresh)) and refresher.may_send(refresh, self.now):
                goes_on = refresher.record_refresh(refresh, self.now, 200, self._send(body)[1])
                self._engine.recorder.flush()
                self._planned = refresher.plan(self.now) if goes_on else None

    def _session(self, headers: Mapping[str, str]) -> str:
        return self._inbound(b"", headers).client.session

    def _inbound(self, body: bytes, headers: Mapping[str, str]) -> Inbound:
        run = Run(apply=AUTO, recovery=Recovery.SHELL)
        return Inbound(dialect=dialect_at(PATH), path=PATH, body=body, run=run, at=self.now, headers=headers)

    def _send(self, body: bytes) -> tuple[bytes, Reply]:
        stream, meter = b"".join(events_of(self.answer(json.loads(body), {}))), Meter(dialect_at(PATH))
        meter.feed(stream)
        return stream, meter.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--client", choices=("key", "subscription"), default="key")
    parser.add_argument("--cheap-long-entry", action="store_true")
    parser.add_argument("--agent", default="", help="only recordings whose name starts with this")
    options = parser.parse_args()
    conditions = Conditions(client=options.client, pauses=True, cheap_long_entry=options.cheap_long_entry)
    total = Counter[str]()
    with tempfile.TemporaryDirectory() as home, closing(build_engine(Path(home), Settings())) as engine:
        both = InProcess(engine)
        with mock.patch("time.time", lambda: both.now):
            for recording in recordings_at(options.conversations, agent=options.agent):
                total.update(tally := replay(recording, both, both, conditions))
                print(json.dumps({"repository": recording.repository, **tally}), flush=True)
    print(json.dumps(summary(total)))


if __name__ == "__main__":
    main()
