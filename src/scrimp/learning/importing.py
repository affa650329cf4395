"""Examples from the agents' own transcripts."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

from scrimp.audit.audit import Progress
from scrimp.audit.memory import Memory, Summary
from scrimp.core.conversation import strings_in
from scrimp.core.examples import CODEC
from scrimp.core.runs import Run
from scrimp.core.text import digest
from scrimp.features.codec.runner import installed_codecs
from scrimp.features.codec.slot import CodecSlot
from scrimp.learning.active import Models
from scrimp.learning.loop import Learning
from scrimp.learning.playback import Played, examples_in
from scrimp.providers import cache_marks
from scrimp.providers.parser import RequestParser
from scrimp.providers.registry import DIALECTS
from scrimp.transcripts.files import Transcript, TranscriptScan
from scrimp.transcripts.rebuild import TranscriptStep, rebuild, sized_steps


def import_transcripts(learning: Learning, logs: Sequence[Transcript], progress: Progress) -> dict[str, str]:
    """Returns each file's problem. What was imported before an interruption is kept."""
    store, settings = learning.store, learning.settings
    model = Models(store.home, settings).risk(CODEC)
    codec = CodecSlot(installed_codecs(), lambda: model)
    memory, problems = Memory(store.home), {}
    for done, log in enumerate(logs):
        progress("reading", done, len(logs))
        summary = memory.summary(log)
        if summary.problem:
            problems[str(log.path)] = summary.problem
        for steps in _threads(log, summary):
            played = _played(learning, steps, is_subagent="subagents" in log.path.parts)
            store.training.put_examples(learning.user, examples_in(played, codec, Run(codec=settings.codec)))
    return problems


def _threads(log: Transcript, summary: Summary) -> Iterator[list[TranscriptStep]]:
    """The agent's own compaction starts a new one."""
    if calls := {call.key: call for call in summary.calls}:
        steps = list(sized_steps(lambda: TranscriptScan(log, wants_text=True).events(), calls))
        starts = [at for at, step in enumerate(steps) if step.is_first]
        yield from (steps[start:stop] for start, stop in pairwise([*starts, len(steps)]))


def _played(learning: Learning, steps: Sequence[TranscriptStep], is_subagent: bool) -> Played:
    (last,) = deque(rebuild(steps), maxlen=1)
    call, dialects = last.call, DIALECTS
    conversation = RequestParser().read(dialects[last.dialect], "", last.body)
    system = conversation.preamble.system
    return Played(
        anchor=digest(learning.user, conversation.opening_words),  # as the proxy's, so that none counts twice
        at=call.at,
        model=call.model,
        rates=learning.prices.rates(call.model, call.at),
        system="\n".join(strings_in(system.value)) if system else "",
        messages=conversation.messages,
        fixed_tokens=conversation.fixed_tokens,
        long_cache=cache_marks.asks_for_long(conversation),
        is_subagent=is_subagent,
    )
