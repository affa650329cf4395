"""A transcript as the steps of a conversation, each the size that its provider counted."""

from __future__ import annotations

import json
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from scrimp.core.conversation import Role, strings_in
from scrimp.core.text import estimate_tokens
from scrimp.providers.dialect import Json
from scrimp.transcripts.events import Call, Event, Restart, Said, Setup, ToolOutput, ToolUse

_USUAL_SCALE = 1.2
_SCALE_RANGE = (0.7, 1.7)
_TELLING_TOKENS = 500
_FILLER = "and "  # one token
_FRAME_TOKENS = 8  # around a step's two messages
_MAX_PROMPT_LENGTH = 2_000_000


@dataclass(slots=True)
class Step:
    """What one call's prompt adds to that of the call before."""

    call: Call = field(init=False)
    is_first: bool = False  # nothing before it is in the prompt
    system: list[str] = field(default_factory=list)  # this and the next hold on a first step
    tools: list[Json] = field(default_factory=list)
    said: list[str] = field(default_factory=list)  # by the model, in its last reply
    uses: list[ToolUse] = field(default_factory=list)
    outputs: list[ToolOutput] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)  # by the user

    @property
    def output_tokens(self) -> int:
        return sum(estimate_tokens(text) for output in self.outputs for text in output.texts)

    @property
    def tokens(self) -> int:
        arguments = [text for use in self.uses for text in strings_in(use.arguments)]
        tools = [json.dumps(self.tools)] if self.tools else []
        written = "\n".join([*self.system, *tools, *self.said, *arguments, *self.asked])
        return estimate_tokens(written) + self.output_tokens + _FRAME_TOKENS


def sized_steps(events: Callable[[], Iterable[Event]], calls: Mapping[str, Call]) -> Iterator[Step]:
    """`calls` holds the final usage, by key.

    No transcript has all of a prompt. Filler stands in for the rest: the system prompt and tools at first,
    then reasoning and reminders. Without it, the tool results would seem to be all that was paid for.
    """
    scale = _scale(_steps(events(), calls))
    tokens = 0
    for step in _steps(events(), calls):
        tokens = step.tokens + (0 if step.is_first else tokens)
        if (missing := min(round(step.call.usage.prompt / scale), _MAX_PROMPT_LENGTH) - tokens) > 0:
            (step.system if step.is_first else step.said).append(_FILLER * missing)
            tokens += missing
        yield step


def _steps(events: Iterable[Event], calls: Mapping[str, Call]) -> Iterator[Step]:
    step, setup, seen = Step(is_first=True), Setup([], []), set()
    for event in events:
        match event:
            case Call(key=key, has_reply=True) if key in calls and key not in seen:
                seen.add(key)
                step.call = calls[key]
                if step.is_first:
                    step.system, step.tools = setup.system + step.system, setup.tools
                yield step
                step = Step()
            case Restart():
                step = Step(is_first=True)
            case Setup():
                setup = event
            case Said(Role.ASSISTANT, words):
                step.said.append(words)
            case Said(Role.SYSTEM, words) if step.is_first:
                step.system.append(words)
            case Said(_, words):
                step.asked.append(words)
            case ToolUse():
                step.uses.append(event)
            case ToolOutput():
                step.outputs.append(event)


def _scale(steps: Iterable[Step]) -> float:
    """The provider's tokens to one of ours, from the steps that added little but a long result."""
    ratios = [
        (step.call.usage.prompt - last.call.usage.prompt) / tokens
        for last, step in pairwise(steps)
        if not step.is_first and step.output_tokens >= max(_TELLING_TOKENS, 0.8 * (tokens := step.tokens))
    ]
    return min(max(statistics.median(ratios), _SCALE_RANGE[0]), _SCALE_RANGE[1]) if ratios else _USUAL_SCALE
