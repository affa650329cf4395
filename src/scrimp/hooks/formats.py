"""Each host's event and reply, as JSON."""

from __future__ import annotations

import json

import msgspec

from scrimp.core.hooks import Event, Reply
from scrimp.hooks import claude
from scrimp.providers.dialect import Json


def read_event(host: str, sent: Json) -> Event:
    """Hosts other than Claude Code run clients of ours, which send an `Event`."""
    return claude.read(sent) if host == "claude" else msgspec.convert({**sent, "host": host}, Event)


def write_reply(host: str, sent: Json, reply: Reply) -> bytes:
    written = claude.write(sent, reply) if host == "claude" else msgspec.to_builtins(reply)
    return json.dumps(written).encode() if written else b""
