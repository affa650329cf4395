"""Check one command without the daemon, when that is late, dead or has failed.

    python -m scrimp.server.hooks.standalone HOST HOME

It reads the event on standard input and prints the reply. If it fails too, the shim asks the user.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from scrimp.core.hooks import Reply
from scrimp.core.settings import Mode
from scrimp.hooks.formats import read_event, write_reply
from scrimp.hooks.guarding import reply_to, verdict_on
from scrimp.hooks.settings import notice_of, settings_for


def check(host: str, home: Path, body: bytes) -> bytes:
    # Before the event is parsed, so that a malformed one does not turn the guard on.
    if settings_for(home, "", os.environ).settings.gates.guard is not Mode.APPLY:
        return b""
    sent = json.loads(body)
    event = read_event(host, sent)
    loaded = settings_for(home, event.folder, os.environ)
    reply = reply_to(verdict_on(event, loaded.settings.guard))
    return write_reply(host, sent, reply.joined(Reply(notice=notice_of(loaded))))


if __name__ == "__main__":
    sys.stdout.buffer.write(check(sys.argv[1], Path(sys.argv[2]), sys.stdin.buffer.read()))
