"""From the bytes that the shim sent to the bytes that it gets back."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.core.hooks import Event, EventKind, Reply
from scrimp.hooks.formats import read_event, write_reply
from scrimp.hooks.occasion import SECONDS_TO_ANSWER, Handlers, Occasion
from scrimp.hooks.settings import notice_of, settings_for

log = logging.getLogger(__name__)

FAILED = b"failed"  # the shim then checks a command itself, and leaves any other event as it was


class Door:
    def __init__(self, home: Path, handlers: Handlers) -> None:
        self._home, self._handlers = home, handlers
        self._told = lru_cache(64)(lambda session: set[str]())

    def answer(self, message: bytes) -> bytes:
        try:
            header, _, body = message.partition(b"\n")
            host, deadline, *marks = header.decode().split()
            sent = json.loads(body)
            reply = self._reply(read_event(host, sent), float(deadline), _variables(marks), "run" in marks)
            return FAILED if reply is None else write_reply(host, sent, reply)
        except Exception as error:  # noqa: BLE001 - the shim decides what follows
            _report(error)
            return FAILED

    def _reply(
        self, event: Event, deadline: float, variables: Mapping[str, str], is_under_run: bool
    ) -> Reply | None:
        """None where a command may have gone unchecked."""
        loaded = settings_for(self._home, event.folder, variables)
        reply, has_failed = Reply(notice=self._once(event, notice_of(loaded))), False
        is_call = event.kind is EventKind.TOOL_CALL
        if loaded.lacks_a_file and not is_call:  # that file may have excluded this result
            return reply
        occasion = Occasion(event, loaded.settings, deadline - SECONDS_TO_ANSWER, is_under_run)
        for handler in self._handlers.get(event.kind, ()):
            try:
                reply = reply.joined(handler(occasion) or Reply())
            except Exception as error:  # noqa: BLE001 - the other handlers still run
                _report(error)
                has_failed = True
        return None if is_call and has_failed and not (reply.block or reply.ask) else reply

    def _once(self, event: Event, notice: str) -> str:
        """Say it at a session's next prompt, and not again."""
        if not notice or event.kind is not EventKind.PROMPT or notice in (told := self._told(event.session)):
            return ""
        told.add(notice)
        log.warning("%s", notice)
        return notice


def _variables(marks: Sequence[str]) -> dict[str, str]:
    pairs = (os.fsdecode(bytes.fromhex(mark[4:])).partition("=") for mark in marks if mark.startswith("env="))
    return {name: value for name, _, value in pairs}


def _report(error: Exception) -> None:
    """Only our own errors are sure not to quote the event."""
    log.warning("a hook failed: %s", error if isinstance(error, ScrimpError) else type(error).__name__)
