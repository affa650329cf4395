"""Deeper and deeper cuts of one result, each with its measures for the risk model.

A cut keeps the lines that bring the names most likely to be used, and the deeper it is, the fewer.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from scrimp.codecs.focus import Focus, base_name, is_file_name, is_library_file, is_test_file, names_in
from scrimp.codecs.fold import Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import PASSED, Reading, hit_path
from scrimp.core.linear import LinearModel, log_scale
from scrimp.core.text import estimate_tokens
from scrimp.engine.context import Context
from scrimp.engine.history import ResultEntry
from scrimp.features.codec.runner import Candidate

# Uses to be expected of 100 characters, below which they are withheld.
_THRESHOLDS = (0.0006, 0.006, 0.015, 0.03, 0.06, 0.12, 0.25, math.inf)
_DEEPER = 1.04  # than the cut before, to be worth measuring
_USES_PER_DOUBT = 0.0005
_USES_OF_PROSE = 0.025  # a sentence is read to be understood, though it names nothing
_LEAST_RISK = 0.01
_PROSE_READ = 1500  # characters of withheld sentences that make a recovery likelier than not
_MAX_PROSE_RISK = 0.42  # nobody reads all of a very long text
_SENTENCE = re.compile(r"(?:\b[a-z']+,? ){8}")
_UNMEASURED_NAME = 0.001
_MARKER_TOKENS = 11
_SMALLEST_RUN = 80  # characters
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
    least_risk: float  # for what it withholds that leaves no trace to fit on


class Cutter:
    def __init__(
        self,
        reading: Reading,
        context: Context,
        candidates: Sequence[Candidate],
        unseen: Unseen,
        model: LinearModel,
    ) -> None:
        self._reading, self._context, self._candidates = reading, context, candidates
        lines = (at for _, fold in candidates for at in range(fold.start, fold.stop))
        quoted = names_in("\n".join(fold.label for _, fold in candidates))
        self._names = NewNames(reading, context.focus, lines, lambda names: unseen(names) - quoted)
        self._chances = {name: model.chance(features) for name, features in self._names.measures()}
        self._uses: dict[int, float] = defaultdict(float)  # by line
        self._prose: dict[int, int] = {}  # characters, by line
        for name, at in self._names.first_line.items():
            self._uses[at] += self._chances.get(name, _UNMEASURED_NAME)
        if Kind.SEARCH not in reading.intent.kinds and not reading.shows_files and not self._names.is_sampled:
            self._weigh_prose()
        self._used = sorted(self._uses)

    def cuts(self, entry: ResultEntry) -> Iterator[Cut]:
        shared, hidden = _shared_measures(entry, self._context, self._reading), 0
        most = sum(self._reading.size(fold.start, fold.stop) for _, fold in self._candidates)
        for threshold in _THRESHOLDS:
            chosen = [
                Candidate(codec, part)
                for codec, fold in self._candidates
                for part in self._under(threshold, fold)
            ]
            size = sum(self._reading.size(fold.start, fold.stop) for _, fold in chosen)
            if size > hidden * _DEEPER or size == most:
                hidden = size
                yield self._measured(chosen, entry, shared)
            if size == most:
                return

    def _weigh_prose(self) -> None:
        seen = set()
        for at in self._names.on_line:
            sentence = _SENTENCE.search(line := self._reading.content[at][:400])
            if sentence and sentence[0] not in seen and not PASSED.fullmatch(line):
                seen.add(sentence[0])
                self._prose[at] = len(line)
                self._uses[at] += _USES_OF_PROSE * len(line) / 100

    def _under(self, threshold: float, fold: Fold) -> Iterator[Fold]:
        allowed, size = (threshold - _USES_PER_DOUBT * fold.doubt) / 100, self._reading.size
        used = self._used[bisect_left(self._used, fold.start) : bisect_left(self._used, fold.stop)]
        if not fold.is_divisible or self._names.is_sampled or threshold == math.inf:
            if sum(self._uses[at] for at in used) <= allowed * size(fold.start, fold.stop):
                yield fold
            return
        kept = [at for at in used if self._uses[at] > allowed * size(at, at + 1)]
        for before, stop in pairwise([fold.start - 1, *kept, fold.stop]):
            if size(before + 1, stop) >= _SMALLEST_RUN:
                yield replace(fold, start=before + 1, stop=stop)

    def _measured(self, chosen: Sequence[Candidate], entry: ResultEntry, shared: dict[str, float]) -> Cut:
        folds, reading = [fold for _, fold in chosen], self._reading
        by_codec: Counter[str] = Counter()
        for codec, fold in chosen:
            by_codec[codec] += reading.size(fold.start, fold.stop)
        text = "\n".join(line for fold in folds for line in reading.content[fold.start : fold.stop])
        hidden, size = estimate_tokens(text), by_codec.total()
        gone = {at for fold in folds for at in range(fold.start, fold.stop)}
        kept = (names for at, names in self._names.on_line.items() if at not in gone)
        lost = self._names.first_line.keys() - set().union(*kept)
        uses = sum(self._chances.get(name, _UNMEASURED_NAME) for name in lost)
        own = {
            "hidden": log_scale(hidden, 10_000),
            "share": round(min(1, hidden / max(entry.result.tokens, 1)), 3),
            "unseen": log_scale(len(lost), 300),
            "uses": log_scale(20 * uses, 60),
            "doubt": round(sum(fold.doubt * reading.size(fold.start, fold.stop) for fold in folds) / size, 3),
            **{f"by_{codec}": round(part / size, 3) for codec, part in by_codec.items()},
        }
        if shared.get("is_read"):  # a file's lines are quoted in edits, whatever names they hold
            own["read_hidden"] = own["hidden"]
        markers = len({fold.start for fold in folds} - {fold.stop for fold in folds})
        labels = estimate_tokens(" ".join(fold.label for fold in folds if fold.is_quoting))
        codecs = [codec for codec, _ in by_codec.most_common()]
        prose = sum(size for at, size in self._prose.items() if at in gone)
        least_risk = min(_MAX_PROSE_RISK, max(_LEAST_RISK, 1 - 0.5 ** (prose / _PROSE_READ)))
        return Cut(folds, codecs, hidden - markers * _MARKER_TOKENS - labels, own | shared, least_risk)


def _shared_measures(entry: ResultEntry, context: Context, reading: Reading) -> dict[str, float]:
    history, focus, path = context.history, context.focus, reading.whole_file
    name, words = base_name(path), history.turns[-1].words[:2000] if history.turns else ""
    lately = history.results[-12:]
    features = {
        "is_read": Kind.READ in entry.intent.kinds,
        "is_search": Kind.SEARCH in entry.intent.kinds,
        "is_diff": reading.has_diff,
        "is_ranged": entry.intent.is_ranged,
        "is_error": entry.result.is_error or bool(reading.failures),
        "file_edited": name in focus.edited_files,
        "file_named": focus.is_named_by_user(name) or name in focus.likely_files,
        "file_is_test": is_test_file(path),
        "file_is_library": is_library_file(path),
        "steps": log_scale(history.steps, 150),
        "steps_in_turn": log_scale(history.steps - (history.turns[-1].step if history.turns else 0), 60),
        "siblings": log_scale(len(context.new_results) - 1, 10),
        "has_edited": bool(focus.edited_files),
        "edits_lately": log_scale(sum(bool(other.intent.edited_paths) for other in lately), 12),
        "asked_to_read": bool(_ASKS_TO_READ.search(words)),
        "asked_to_change": bool(_ASKS_TO_CHANGE.search(words)),
    }
    return {name: float(value) for name, value in features.items() if value}


Unseen = Callable[[set[str]], set[str]]

_MAX_LINE_LENGTH = 20_000
_MAX_LINES = 3000  # of a longer result, only so many are searched, spread evenly
_MAX_NAMES = 1500
_MAX_SERIES_LENGTH = 12
_NUMBER = re.compile(r"\d+")
_DEFINES = re.compile(r"\b(func|def|class|type|interface|struct|enum|fn|function|const|export)\b")


class NewNames:
    def __init__(self, reading: Reading, focus: Focus, lines: Iterable[int], unseen: Unseen) -> None:
        self._reading, self._focus = reading, focus
        indexes = sorted(lines)
        self.is_sampled = len(indexes) > _MAX_LINES
        found = {
            at: names_in(reading.content[at][:_MAX_LINE_LENGTH])
            for at in indexes[:: len(indexes) // _MAX_LINES + 1]
        }
        everything = set().union(*found.values())
        new = _without_series(unseen(everything))
        self.on_line = {at: names & new for at, names in found.items()}
        self._counts = Counter(name for names in self.on_line.values() for name in sorted(names))
        self.first_line = {name: at for at, names in reversed(self.on_line.items()) for name in names}

    def measures(self) -> Iterator[tuple[str, dict[str, float]]]:
        reading, common = self._reading, self._common
        for name, count in list(self._counts.items())[:_MAX_NAMES]:
            at = self.first_line[name]
            line = reading.content[at]
            path = reading.whole_file or hit_path(line[:500])
            overlap, before = self._focus.overlap(name), line[: line.find(name)][-200:]
            own = {
                "overlap": overlap,
                "full_overlap": overlap == 1,
                "count": log_scale(count - 1, 20),
                "length": log_scale(len(name), 60),
                "is_asked": any(word in name.lower() for word in self._asked),
                "is_file": is_file_name(name),
                "is_dotted": "." in name,
                "has_hyphen": "-" in name,
                "is_id": sum(map(str.isdigit, name)) >= 3,
                "is_capital": name[0].isupper(),
                "is_constant": name.isupper(),
                "is_test": name[:4].lower() == "test" or is_test_file(name),
                "is_defined": bool(_DEFINES.search(before[-40:])),
                "is_called": f"{name}(" in line,
                "in_test": is_test_file(path),
                "in_library": is_library_file(path),
                "in_focus": bool(path) and self._focus.is_about(path),
                "line_length": log_scale(len(line) / 100, 50),
                "position": at / len(reading.lines),
            }
            yield name, common | {key: float(value) for key, value in own.items() if value}

    @cached_property
    def _asked(self) -> list[str]:
        """The words of the command: a search's pattern among them."""
        words = re.findall(r"[a-z]{5,}", " ".join(self._reading.intent.commands).lower())
        return list(dict.fromkeys(words))[:20]

    @property
    def _common(self) -> dict[str, float]:
        kinds = self._reading.intent.kinds
        return {"crowd": log_scale(len(self._counts), _MAX_NAMES)} | {
            f"from_{kind}": 1.0 for kind in Kind if kind in kinds
        }


def _without_series(names: set[str]) -> set[str]:
    """Of many names that differ only in their numbers, a few say all that there is to say."""
    series = defaultdict(list)
    for name in names:
        series[_NUMBER.sub("0", name)].append(name)
    return {
        name
        for alike in series.values()
        for name in (alike if len(alike) <= _MAX_SERIES_LENGTH else [min(alike)])
    }
