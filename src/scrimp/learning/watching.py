"""Note, as traffic passes, what became of withheld text and hidden tools. No text is kept.

It stands before the other slots and proposes nothing. A request writes only when it shows a sign.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile

from scrimp.codecs.commands import Kind
from scrimp.codecs.focus import names_in
from scrimp.codecs.frames import unwrap
from scrimp.core.conversation import Message, Role
from scrimp.core.examples import Source
from scrimp.core.features import Feature, Recovery
from scrimp.core.references import REF_PATTERN, split_lines
from scrimp.core.runs import PREVIEW_AGENT
from scrimp.engine.context import View
from scrimp.engine.history import History, Site, cut_subject, stub_subject, tool_subject
from scrimp.engine.planner import Proposal
from scrimp.engine.slot import Changes
from scrimp.engine.visible import Visible
from scrimp.features.tool_gate.chances import is_core
from scrimp.learning.evidence import quotes_in, written_in
from scrimp.learning.needs import without
from scrimp.store.errors import StoreError
from scrimp.store.feedback import Feedback

Sign = tuple[str, Source]

_REF = re.compile(REF_PATTERN)
_SITES_LOOKED_BACK = 300
_LONGEST_REPLY = 20_000
_MOST_SEARCHED = 3_000_000  # characters, times the traces that are looked for in them
_MOST_TRACES = 24
_MOST_CHECKS = 4  # each reads the whole history


class Watcher:
    feature = Feature.CODEC  # so that it runs wherever the codec does, in the hooks too

    def __init__(self, feedback: Feedback) -> None:
        self._feedback = feedback

    def propose(self, view: View) -> Iterator[Proposal]:
        history = view.history
        may_have_withheld = history.saved or history.potential or view.route.recovery is not Recovery.NONE
        if may_have_withheld and view.client.agent != PREVIEW_AGENT:
            noted = history.notes.setdefault(Watcher, set())
            assert isinstance(noted, set)
            if signs := {subject: sign for subject, sign in _signs(view, noted) if subject not in noted}:
                with suppress(StoreError):  # the request's own write will report it
                    self._feedback.note(view.run.user, signs.items(), view.at)
                    noted.update(signs)
        return iter(())

    def replay(self, view: View, changes: Changes) -> None:
        """It writes nothing."""


def _signs(view: View, noted: set[str]) -> Iterator[Sign]:
    """The surer signs come last, and so prevail."""
    history, end = view.history, view.conversation.answered
    backwards = (history.messages[index] for index in range(end - 1, -1, -1))
    reply = list(takewhile(lambda message: message.role is Role.ASSISTANT, backwards))
    written = "\n".join(map(written_in, reply))[:_LONGEST_REPLY]
    yield from _tools_called(history, reply)
    latest = reversed(history.sites[-_SITES_LOOKED_BACK:])
    if watched := [site for site in latest if _may_be_missed(site) and _subject(site) not in noted]:
        yield from _quoted(history, watched, written, before=end - len(reply))
        yield from _read_again(history, watched, view.fresh_sites)
    for ref in set(_REF.findall(written)):
        holders = (
            site for site in history.edited if ref in (site.pin and site.pin.ref, site.stub and site.stub.ref)
        )
        # Text that another thread withheld, as before a compaction, is known only by its reference.
        yield from ((subject, Source.RECOVERED) for subject in [*map(_subject, holders)] or [ref])


def _tools_called(history: History, reply: Sequence[Message]) -> Iterator[Sign]:
    for turn in takewhile(lambda turn: turn.step == 0, history.turns):
        if turn.pin and Feature.TOOL_GATE in turn.pin.saved | turn.pin.potential:
            called = (call.name for message in reply for call in message.calls if not is_core(call.name))
            yield from ((tool_subject(turn, name), Source.TOOL_CALLED) for name in called)


def _quoted(history: History, watched: Sequence[Site], written: str, before: int) -> Iterator[Sign]:
    names = sorted(names_in(written).difference(Visible.of(history, before).names))
    traces = names[:_MOST_TRACES] + sorted(quotes_in(written), key=len, reverse=True)[:_MOST_TRACES]
    room, checks = _MOST_SEARCHED, 0
    for site in watched if traces else ():
        if room < 0 or checks >= _MOST_CHECKS:
            return
        room -= len(site.result.text) * len(traces)
        if found := [trace for trace in traces if trace in site.result.text]:
            kept = _as_sent(site)
            for trace in islice((trace for trace in found if trace not in kept), 2):
                checks += 1
                if not _is_shown(history, trace, before):
                    yield _subject(site), Source.QUOTED
                    break


def _is_shown(history: History, trace: str, before: int) -> bool:
    holders = (site for site in reversed(history.sites) if site.index < before and trace in site.result.text)
    return any(trace in _as_sent(site) for site in holders) or any(
        trace in written_in(message) for message in reversed(history.messages[:before])
    )


def _read_again(history: History, watched: Sequence[Site], fresh: Sequence[Site]) -> Iterator[Sign]:
    """Only where text was really withheld: a model that has seen it all has other reasons."""
    for later in fresh:
        paths = set(later.intent.paths) if Kind.READ in later.intent.kinds else set()
        for site in watched:
            if site.is_withheld and (paths.intersection(site.intent.paths) or _is_repeated(later, site)):
                since = (other for other in history.sites[-_SITES_LOOKED_BACK:] if other.index > site.index)
                if not any(other.intent.edited_paths for other in since) and _brings_back(later, site):
                    yield _subject(site), Source.READ_AGAIN


def _is_repeated(later: Site, site: Site) -> bool:
    return later.result.digest == site.result.digest and later.is_same_call(site)


def _brings_back(later: Site, site: Site) -> bool:
    lines = split_lines(unwrap(site.result.text).text)
    hidden = {line for first, last in _gaps(site) for line in lines[first - 1 : last] if line.strip()}
    return not hidden.isdisjoint(split_lines(later.result.text))


def _may_be_missed(site: Site) -> bool:
    """A fold of repeats leaves a gap too, but its text is in view."""
    return bool(_gaps(site)) and (site.is_withheld or site.shown is None)


def _gaps(site: Site) -> Sequence[tuple[int, int]]:
    return [(1, len(site.result.text))] if site.stub else site.pin.gaps if site.pin else ()


def _as_sent(site: Site) -> str:
    return "" if site.stub else without(site, _gaps(site))


def _subject(site: Site) -> str:
    return stub_subject(site) if site.stub else cut_subject(site)
