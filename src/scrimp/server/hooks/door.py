"""From the bytes that the shim sent to the bytes that it prints. Any fault gives an empty reply."""

from __future__ import annotations

import contextlib
import json
import logging
from pathlib import Path

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.hooks import Event, EventKind, Reply
from scrimp.core.settings import Settings, load_settings
from scrimp.server.hooks import claude
from scrimp.server.hooks.occasion import SECONDS_TO_ANSWER, Handlers, Occasion

log = logging.getLogger(__name__)


class Door:
    def __init__(self, home: Path, handlers: Handlers) -> None:
        self._home, self._handlers = home, handlers

    def answer(self, message: bytes) -> bytes:
        try:
            header, _, body = message.partition(b"\n")
            host, deadline, *marks = header.decode().split()
            sent = json.loads(body)
            is_claude = host == "claude"  # the other hosts run clients of ours, which speak our terms
            event = claude.read(sent) if is_claude else msgspec.convert(sent | {"host": host}, Event)
            reply = self._reply(event, float(deadline), is_under_run="run" in marks)
            written = claude.write(sent, reply) if is_claude else msgspec.to_builtins(reply)
            return json.dumps(written).encode() if written else b""
        except Exception as error:  # noqa: BLE001 - fail open
            _report(error)
            return b""

    def _reply(self, event: Event, deadline: float, is_under_run: bool) -> Reply:
        reply = Reply()
        if handlers := self._handlers.get(event.kind):
            settings = self._settings(event)
            occasion = Occasion(event, settings, deadline - SECONDS_TO_ANSWER, is_under_run)
            for handler in handlers:
                try:
                    reply = reply.joined(handler(occasion) or Reply())
                except Exception as error:  # noqa: BLE001 - fail open
                    _report(error)
        return reply

    def _settings(self, event: Event) -> Settings:
        """A broken file must not turn the guard off, least of all one that came with a repository."""
        try:
            return load_settings(self._home, project=Path(event.folder) if event.folder else None)
        except ScrimpError as error:
            if event.kind is not EventKind.TOOL_CALL:
                raise
            log.warning("the guard went without a settings file: %s", error)
        with contextlib.suppress(ScrimpError):
            return load_settings(self._home)
        return Settings()


def _report(error: Exception) -> None:
    """Only our own errors are sure not to quote the event."""
    log.warning("a hook did nothing: %s", error if isinstance(error, ScrimpError) else type(error).__name__)
