"""What shortening cost one task in extra steps, and its bill beside that of the same work sent direct."""

import json
import re

from referee.blocks import Json, as_blocks, marked, text_of, unmarked
from referee.provider import OPUS, Account
from scrimp.core.references import REF_PATTERN
from trial.tools import TOOL_NAMES

MIN_OUTPUT_TOKENS = 400  # a step's; the model's thinking is not seen
# About 25,000 tokens, as Claude Code's system prompt and tools are.
_SYSTEM = "You are Claude Code, a coding agent. " + "Follow the project's conventions with care. " * 3000
_RECOVERY = re.compile(rf"scrimp expand|\b{REF_PATTERN}\b")


def request_for(messages: list[Json]) -> Json:
    *earlier, last = messages
    return {
        "model": OPUS,
        "max_tokens": 32000,
        "tools": [
            {"name": one, "description": one, "input_schema": {"type": "object"}} for one in TOOL_NAMES
        ],
        "system": marked(as_blocks(_SYSTEM), "1h"),
        "messages": [*earlier, last | {"content": marked(last["content"], "1h")}],
    }


def score(whole: list[Json], shown: list[Json]) -> Json:
    """Take a task's messages as the tools wrote them, and as they reached the provider."""
    steps = [message["content"] for message in whole[1::2]]
    calls, results = [call for step in steps for call in step], _results(whole)
    shortened = {name for name, one in _results(shown).items() if text_of(one) != text_of(results[name])}
    recoveries = {call["id"] for call in calls if _RECOVERY.search(json.dumps(call["input"]))}
    repeats = _repeats(steps, shortened) - recoveries
    return {
        "steps": len(steps),
        "results": len(results),
        "shortened_results": len(shortened),
        "recovery_steps": sum(any(call["id"] in recoveries for call in step) for step in steps),
        "repeated_commands": len(repeats),
        "failed_edits": sum(call["name"] == "Edit" and results[call["id"]]["is_error"] for call in calls),
        "direct": round(_bill(_without(whole, recoveries | repeats))),
        "scrimp": round(_bill(shown)),
    }


def _results(messages: list[Json]) -> dict[str, Json]:
    blocks = (block for message in messages[2::2] for block in message["content"])
    return {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}


def _repeats(steps: list[list[Json]], shortened: set[str]) -> set[str]:
    """Find the calls that ask again for a shortened result, with no Edit or Write in between."""
    repeats, earlier = set(), []
    for step in steps:
        answered = []  # the model has not yet seen the results of the same step
        for call in step:
            if call["name"] in ("Edit", "Write"):
                earlier, answered = [], []
            elif any(_asks_again(call, one) for one in earlier):
                repeats.add(call["id"])
            elif call["id"] in shortened:
                answered.append(call)
        earlier += answered
    return repeats


def _asks_again(call: Json, earlier: Json) -> bool:
    """Whether it is the same call, or the same command sent into a pipe or a file."""
    if call["name"] == earlier["name"] == "Bash":
        first, again = (str(one["input"].get("command", "")).strip() for one in (earlier, call))
        return bool(re.match(rf"{re.escape(first)}\s*(?:$|\||[\d&]?>)", again))
    return (call["name"], call["input"]) == (earlier["name"], earlier["input"])


def _without(messages: list[Json], calls: set[str]) -> list[Json]:
    """Take out these calls and their results, and any step that then is empty."""
    kept = []
    for message in messages:
        if blocks := [
            one for one in message["content"] if one.get("id", one.get("tool_use_id")) not in calls
        ]:
            kept.append(message | {"content": blocks})
    return kept


def _bill(messages: list[Json]) -> float:
    account = Account.without_binding(OPUS)
    plain = [message | {"content": list(map(unmarked, message["content"]))} for message in messages]
    for end in range(1, len(plain) + 1, 2):
        reply = plain[end]["content"] if end < len(plain) else []
        account.answer(request_for(plain[:end]), reply, MIN_OUTPUT_TOKENS)
    return account.cost
