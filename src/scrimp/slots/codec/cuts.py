"""Order a result's candidate folds from the safest on, and measure each depth of cut for the risk model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scrimp.codecs.commands import Kind
from scrimp.codecs.focus import base_name, names_in
from scrimp.codecs.fold import Fold
from scrimp.codecs.reading import Reading
from scrimp.core.text import estimate_tokens
from scrimp.slots.codec.runner import Candidate
from scrimp.slots.history import Site
from scrimp.slots.risk import log_scale
from scrimp.slots.view import View

_DEPTHS = (0.15, 0.35, 0.6, 0.8, 1.0)  # shares of what could be withheld
_MARKER_TOKENS = 14
_SAMPLE = 20_000  # characters of a fold that are searched for names
_TEST_FILE = re.compile(r"(^|[/_.-])(tests?|specs?|__tests__|fixtures?)[/_.]")
_LIBRARY_FILE = re.compile(r"node_modules|site-packages|/vendor/|/pkg/mod/|/\.cargo/")
_ASKS_TO_READ = re.compile(
    r"(?i)\b(review|explain|why|how does|what (is|does)|understand|summar|audit|analy)"
)
_ASKS_TO_CHANGE = re.compile(r"(?i)\b(fix|implement|add|refactor|rename|update|remove|change|write|create)\b")


@dataclass(frozen=True, slots=True)
class Cut:
    folds: Sequence[Fold]
    codecs: Sequence[str]
    saved_tokens: int
    features: dict[str, float]


class _Measured(NamedTuple):
    candidate: Candidate
    tokens: int
    unseen: set[str]  # names that would be nowhere else in the request
    mentions: int

    @property
    def doubt(self) -> float:
        per_hundred = 100 / max(self.tokens, 1)
        return self.candidate.fold.doubt + 0.2 * per_hundred * (len(self.unseen) + self.mentions / 2)


def cuts(
    site: Site,
    view: View,
    reading: Reading,
    candidates: Sequence[Candidate],
    unseen: Callable[[set[str]], set[str]],
) -> Iterator[Cut]:
    measured = sorted((_measure(one, reading, view, unseen) for one in candidates), key=lambda m: m.doubt)
    total, context = sum(one.tokens for one in measured), _context(site, view, reading)
    depths, hidden = list(_DEPTHS), 0
    for count, one in enumerate(measured, 1):
        hidden += one.tokens
        if depths and hidden >= depths[0] * total:
            depths = [depth for depth in depths if hidden < depth * total]
            yield _cut(measured[:count], site, context)


def _measure(
    one: Candidate, reading: Reading, view: View, unseen: Callable[[set[str]], set[str]]
) -> _Measured:
    text = "\n".join(reading.content[one.fold.start : one.fold.stop])
    names = names_in(text[:_SAMPLE])
    tokens = estimate_tokens(text) - (estimate_tokens(one.fold.label) if len(one.fold.label) > 60 else 0)
    return _Measured(one, tokens, unseen(names), view.focus.mentions(names))


def _cut(chosen: Sequence[_Measured], site: Site, context: dict[str, float]) -> Cut:
    folds = [one.candidate.fold for one in chosen]
    markers = len({fold.start for fold in folds} - {fold.stop for fold in folds})
    hidden = max(1, sum(one.tokens for one in chosen))
    by_codec: Counter[str] = Counter()
    for one in chosen:
        by_codec[one.candidate.codec] += one.tokens
    unseen = len(set().union(*(one.unseen for one in chosen)))
    own = {
        "hidden": log_scale(hidden, 8000),
        "share": round(min(1, hidden / max(site.result.tokens, 1)), 3),
        "unseen": log_scale(unseen, 150),
        "none_unseen": float(not unseen),
        "mentions": log_scale(sum(one.mentions for one in chosen), 30),
        "doubt": round(sum(one.candidate.fold.doubt * one.tokens for one in chosen) / hidden, 3),
        **{f"by_{codec}": round(tokens / hidden, 3) for codec, tokens in by_codec.items()},
    }
    codecs = [codec for codec, _ in by_codec.most_common()]
    return Cut(folds, codecs, hidden - markers * _MARKER_TOKENS, own | context)


def _context(site: Site, view: View, reading: Reading) -> dict[str, float]:
    history, focus, path = view.history, view.focus, reading.whole_file
    name, words = base_name(path), history.turns[-1].words[:2000] if history.turns else ""
    lately = history.sites[-12:]
    features = {
        "is_read": Kind.READ in site.intent.kinds,
        "is_search": Kind.SEARCH in site.intent.kinds,
        "is_ranged": site.intent.is_ranged,
        "is_error": site.result.is_error or bool(reading.failures),
        "file_edited": name in focus.edited_files,
        "file_named": focus.is_named_by_user(name) or name in focus.likely_files,
        "file_is_test": bool(_TEST_FILE.search(path)),
        "file_is_library": bool(_LIBRARY_FILE.search(path)),
        "steps": log_scale(history.steps, 150),
        "steps_in_turn": log_scale(history.steps - (history.turns[-1].step if history.turns else 0), 60),
        "siblings": log_scale(len(view.fresh_sites) - 1, 10),
        "has_edited": bool(focus.edited_files),
        "edits_lately": log_scale(sum(bool(other.intent.edited_paths) for other in lately), 12),
        "asked_to_read": bool(_ASKS_TO_READ.search(words)),
        "asked_to_change": bool(_ASKS_TO_CHANGE.search(words)),
    }
    return {name: float(value) for name, value in features.items() if value}
