"""Turn an agent's own transcript into conversations in the form of Anthropic's Messages API."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from referee.blocks import Json, as_blocks
from scrimp.core.conversation import Role
from scrimp.core.usage import Usage
from scrimp.transcripts.events import LoggedCall, LoggedText, Restart, ToolOutput, ToolUse, TranscriptEvent
from scrimp.transcripts.files import Transcript, TranscriptScan


@dataclass
class _Step:
    """One call to the model, from the user's words before it to the results of its tools."""

    call: LoggedCall
    asked: list[Json]
    said: list[Json] = field(default_factory=list)
    uses: dict[str, ToolUse] = field(default_factory=dict)
    outputs: dict[str, ToolOutput] = field(default_factory=dict)


def conversations_in(transcript: Transcript) -> Iterator[Json]:
    """Yield each as a recording's file would hold it. A compaction starts a new one."""
    scan = TranscriptScan(transcript, wants_text=True)
    stretches: list[list[TranscriptEvent]] = [[]]
    for event in scan.events():
        if isinstance(event, Restart):
            stretches.append([])
        else:
            stretches[-1].append(event)
    if scan.problem:
        print(f"{transcript.path}: {scan.problem}", file=sys.stderr)
    for events in stretches:
        system, steps = _steps(events)
        if (conversation := _conversation(steps))["messages"]:
            yield conversation | {"id": f"{scan.agent}-{steps[0].call.key}", "system": system, "tools": None}


def _steps(events: Iterable[TranscriptEvent]) -> tuple[str, list[_Step]]:
    """Return the system prompt, where that was logged, and the steps."""
    system, asked = [], []
    steps: dict[str, _Step] = {}
    callers: dict[str, _Step] = {}  # by tool call, since a result may be logged after a later reply
    step = None
    for event in events:
        match event:
            case LoggedCall(key=key) if key in steps:  # stated again, with later usage
                steps[key].call.usage = event.usage
            case LoggedCall(key=key, has_reply=True):
                step = steps[key] = _Step(event, asked)
                asked = []
            case LoggedText(Role.SYSTEM, words) if not step:
                system.append(words)
            case LoggedText(Role.ASSISTANT, words) if step and words:
                step.said += as_blocks(words)
            case LoggedText(Role.USER | Role.SYSTEM, words) if words:
                asked += as_blocks(words)
            case ToolUse() if step:
                step.uses[event.id], callers[event.id] = event, step
            case ToolOutput() if event.id in callers:
                callers[event.id].outputs[event.id] = event
    return "\n".join(system), list(steps.values())


def _conversation(steps: list[_Step]) -> Json:
    """Make roles alternate and give each call its result, or the stand-in would refuse the request."""
    messages, usage, timestamps, pending = [], [], [], []
    for number, step in enumerate(steps):
        pending += step.asked
        calls, results = _answered_calls(step, number)
        reply = step.said + calls
        if reply and pending:
            messages += [{"role": "user", "content": pending}, {"role": "assistant", "content": reply}]
            usage.append(_usage(step.call.usage))
            timestamps.append(step.call.at)
            pending = results
        elif reply and messages:  # the model went on unasked
            messages[-1]["content"] += reply
            usage[-1]["output_tokens"] += step.call.usage.output
            pending = results
    return {"messages": messages, "usage": usage, "timestamps": timestamps}


def _answered_calls(step: _Step, number: int) -> tuple[list[Json], list[Json]]:
    calls, results = [], []
    for use in step.uses.values():
        if output := step.outputs.get(use.id):
            name = f"toolu_{number}_{len(calls)}"  # some agents' own ids repeat
            calls.append({"type": "tool_use", "id": name, "name": use.name, "input": use.arguments})
            result = {"type": "tool_result", "tool_use_id": name, "content": "\n".join(output.texts)}
            results.append(result | ({"is_error": True} if output.is_error else {}))
    return calls, results


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.uncached,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_creation": {"ephemeral_1h_input_tokens": usage.cache_write_long},
        "output_tokens": usage.output,
    }
