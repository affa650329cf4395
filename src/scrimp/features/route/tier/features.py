"""What the tier model reads in a state: its words, its shape, and how the thread has gone so far."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean

from scrimp.core.questions import Content
from scrimp.features.route.tier.question import prompt_in

_OPENING = 400  # characters; the rest of a long prompt is mostly pasted
_SHORT = 80
_WORD = re.compile(r"[a-z']+|\?")
_ASKS = re.compile(
    r"((ok|okay|so|and|but|oh|hmm|wait)\W+)*"
    r"(what|why|how|is|are|does|do (we|i|you)|did|which|where|when|who|should|would|was|will|explain)\b"
)
_REQUESTS = re.compile(r"\b((can|could) (you|we)|please|pls|let'?s)\b")
_WORK = re.compile(
    r"\b(implement|fix|add|build|create|refactor|address|update|migrate|write|investigate|debug|review|tests?"
    r"|make|continue|proceed|apply|change|remove|look|check|start|resolve|research|plan)\b"
)
_CHORE = re.compile(r"\b(commit|push|rename|typo)\b")
_NAMED_CHORE = re.compile(
    r"((ok|okay|yes|now|just|and|please|can you)\W+)*((commit|push) \w|rename |fix (a|the) typo)"
)
_AGREES = re.compile(r"(yes|yeah|yep|ok|okay|sure|go|do it)\b")
_JOINS = re.compile(r"\b(and|then|also)\b")


def features_of(state: Content) -> dict[str, float]:
    """Weights are stored under these names, so a change here needs a new model."""
    known = state if isinstance(state, Mapping) else {}
    prompt = prompt_in(state).strip().lower()
    found = _words(prompt) | _shape(prompt)
    if isinstance(steps := known.get("earlier_steps"), Sequence):
        found |= _history(steps, bool(known.get("answers_a_question")), bool(found["is:agreement"]))
    return {name: float(value) for name, value in found.items() if value}


def _words(prompt: str) -> dict[str, float]:
    words = _WORD.findall(prompt[:_OPENING])
    counts = Counter([*words, *map(" ".join, pairwise(words))])
    length = math.hypot(*counts.values())
    return {word: count / length for word, count in counts.items()}


def _shape(prompt: str) -> dict[str, float]:
    opening = prompt[:_OPENING]
    work = len(_WORK.findall(opening))
    return {
        "size:log": math.log1p(len(prompt)) / 4,
        "size:long": len(prompt) > _OPENING,
        "size:very_long": len(prompt) > 1500,
        "size:lines": "\n" in prompt,
        "size:clauses": min(len(_JOINS.findall(opening)), 3) / 3,
        "is:question": prompt.endswith("?"),
        "is:partly_question": "?" in opening,
        "is:asking": bool(_ASKS.match(opening)),
        "is:request": bool(_REQUESTS.search(opening)),
        "is:work": min(work, 3) / 2,
        "is:chore": len(prompt) < _SHORT and bool(_CHORE.search(prompt)),
        "is:named_chore": len(prompt) < _SHORT and bool(_NAMED_CHORE.match(prompt)),
        "is:agreement": bool(_AGREES.match(opening)),
    }


def _history(steps: Sequence[int], answers_a_question: bool, agrees: bool) -> dict[str, float]:
    if not steps:
        return {"thread:new": 1}
    sizes = [math.log1p(count) / 2 - 1 for count in steps]
    return {
        "thread:under_way": 1,
        "thread:last_steps": sizes[-1],
        "thread:usual_steps": fmean(sizes),
        "thread:answer": answers_a_question,
        "thread:accepted_offer": answers_a_question and agrees,
    }
