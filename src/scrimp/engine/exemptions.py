"""Results that are left alone, or that may lose no text, whatever the price says."""

import re
from fnmatch import fnmatchcase
from itertools import takewhile
from weakref import WeakKeyDictionary

from scrimp.codecs.envelope import is_envelope
from scrimp.codecs.intent import Intent, Kind, may_hold_secret
from scrimp.core.references import RECALL_CALL, REF_PATTERN
from scrimp.core.settings import CodecSettings
from scrimp.engine.history import History, ResultEntry
from scrimp.engine.planner import Reason
from scrimp.syntax.shell import commands_in

_REF = re.compile(rf"(?<![0-9A-Za-z]){REF_PATTERN}(?!\d)")
_RESULTS_LOOKED_BACK = 40
_SOON = 3  # steps
_HOLDS_SECRET: WeakKeyDictionary[ResultEntry, bool] = WeakKeyDictionary()  # `compact` asks again and again


def is_recovery(entry: ResultEntry) -> bool:
    """Told by the ref in the call, so that no tool name or wrapper can hide it."""
    return entry.call is not None and any(map(_REF.search, entry.call.strings))


def exemption(entry: ResultEntry, settings: CodecSettings) -> Reason | None:
    if entry.call is None:
        return Reason.UNKNOWN_CALL  # it might be any of the following
    if is_recovery(entry):
        return Reason.RECOVERY_OUTPUT
    if entry.call.name == "recall" or any(map(RECALL_CALL.search, (entry.call.name, *entry.call.strings))):
        return Reason.WANTED_WHOLE
    if entry.intent.carries_instructions:
        return Reason.INSTRUCTIONS
    if _is_excluded(entry.intent, settings):
        return Reason.EXCLUDED
    if entry not in _HOLDS_SECRET:
        _HOLDS_SECRET[entry] = may_hold_secret(entry.call, entry.intent, entry.result.text)
    return Reason.SECRET if _HOLDS_SECRET[entry] else None


def is_shortened_already(entry: ResultEntry) -> bool:
    """By a hook, or by another proxy in front of this one."""
    return is_envelope(entry.result.text)


def is_asked_again(entry: ResultEntry, history: History) -> bool:
    """The same call, soon after its shortened answer and with no edit since: the model wants the rest."""
    before = takewhile(lambda other: other is not entry, history.results[-_RESULTS_LOOKED_BACK:])
    for earlier in reversed(list(before)):
        intent = earlier.intent
        if intent.edited_paths or entry.step - earlier.step > _SOON:
            return False
        if not entry.is_same_call(earlier):
            if intent.commands and Kind.OUTPUT in intent.kinds:  # any program may have edited a file
                return False
        elif earlier.step < entry.step:
            is_poll = not (intent.commands or intent.paths) and Kind.OUTPUT in intent.kinds
            return not is_poll and (earlier.is_withheld or bool(earlier.pin and earlier.pin.needs))
    return False


def was_withheld_before(entry: ResultEntry, history: History) -> bool:
    """A file that the model comes back to is one that it needs."""
    paths = set(entry.intent.paths)
    return any(
        earlier.is_withheld
        and (earlier.result.digest == entry.result.digest or paths.intersection(earlier.intent.paths))
        for earlier in history.edited
    )


def follows_failed_edit(entry: ResultEntry, history: History) -> bool:
    """The model is reading to copy exact text, so all of it should stand in one place."""
    recent = (earlier for earlier in history.results[-10:] if entry.step - earlier.step <= 2)
    return any(earlier.result.is_error and earlier.intent.edited_paths for earlier in recent)


def _is_excluded(intent: Intent, settings: CodecSettings) -> bool:
    """Patterns are globs. A command's pattern matches the start of any command that a script runs."""
    tools = [tool.lower() for tool in intent.tools]
    if any(fnmatchcase(tool, pattern.lower()) for tool in tools for pattern in settings.exclude_tools):
        return True
    if not settings.exclude_commands:
        return False
    return any(
        fnmatchcase(command, pattern) or fnmatchcase(command, f"{pattern} *")
        for script in intent.commands
        for command in (script, *commands_in(script))
        for pattern in settings.exclude_commands
    )
