"""The codecs of `codec`: they hide only what they recognise as noise, so an unknown failure is safe."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import msgspec

from scrimp.codecs.failures import indent_of, unprefixed
from scrimp.codecs.focus import Focus, is_file_name, names_in
from scrimp.codecs.fold import HUGE, LARGE, Fold, runs_of
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, hit_path

_MAX_LINE_LENGTH = 600  # of a line that could be noise, apart from a blob
_MIN_RUN = 5  # lines; a shorter run is easier to read than to wonder about
_MIN_FRAMES = 4
_ASKS_ABOUT_PASSES = re.compile(
    r"(?i)\b(?:which|what|list|name|enumerate|inventory|slow\w*|fast\w*|longest|how long|order of)\b"
    r"[^.?!\n]{0,30}\b(?:tests|specs|test cases)\b|\btest (?:names|durations|timings?)\b"
)
_LISTS_PASSES = re.compile(
    r"--(?:collect-only|co|durations|list|grep|filter|tests)\b| -(?:list|run|k|t|r\w*[ApP])\b|::"
)

_BLOB_LENGTH = 2000
_LONE_BLOB_LENGTH = 20_000  # where the line is all that there is, it was probably asked for
_BLOB_PREVIEW = 160

_DUMP_LENGTH = 20_000
_MIN_ALIKE = 20  # lines of one shape, in a dump
_DUMP_ENDS = 15  # lines that stay at its head, and at its tail
_SAMPLES = 2  # lines that stay of each shape
_RARE = 0.05  # a value's share of its column
_VARIABLE = re.compile(r"\b[0-9a-f]{7,}\b|\d+")


class Noise(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of noise.toml: a kind of line that one tool prints."""

    label: str  # what a marker calls such lines
    line: str  # matches the whole line, less its indent. A group `each...` holds one character for each item
    sample: str
    near_miss: str
    needs: str = ""  # must occur in the result, where other programs print the same kind of line
    continues: str = ""  # matches the further lines of one item, which are also indented under its first
    is_heading: bool = False  # it says what the next line is about, so it stays before one that is no noise
    is_counted: bool = True
    is_frame: bool = False  # the first and last of a run stay, to show where it enters and leaves the library


class Match(NamedTuple):
    noise: Noise
    items: int


@cache
def noise_table() -> Mapping[str, Noise]:
    return msgspec.toml.decode((files(__package__) / "noise.toml").read_bytes(), type=dict[str, Noise])


@cache
def _patterns() -> tuple[re.Pattern[str], Sequence[tuple[re.Pattern[str], Noise]]]:
    """Return one pattern for a quick test of a line, and then each one by itself."""
    table = noise_table().values()
    any_line = "|".join(re.sub(r"\(\?P<\w+>", "(?:", noise.line) for noise in table)
    return re.compile(any_line), [(re.compile(noise.line), noise) for noise in table]


def noise_like(line: str) -> Iterator[Match]:
    """Yield the entries that a line matches, with or without a log's prefix. Their `needs` is not checked."""
    any_line, patterns = _patterns()
    if len(line) > _MAX_LINE_LENGTH:
        return
    if not any_line.fullmatch(text := line.strip()) and not any_line.fullmatch(
        text := unprefixed(line).strip()
    ):
        return
    for pattern, noise in patterns:
        if match := pattern.fullmatch(text):
            items = len(match[match.lastgroup]) if match.lastgroup else 1
            yield Match(noise, items * noise.is_counted)


@lru_cache(maxsize=1)  # three codecs ask about each result
def _recognised(reading: Reading) -> dict[int, Match]:
    found: dict[int, Match] = {}
    is_log = reading.is_only(Kind.OUTPUT, Kind.DATA) and not (reading.shows_files or reading.has_diff)
    if not is_log or reading.intent.is_narrowed:
        return found
    lines = [unprefixed(line[:_MAX_LINE_LENGTH]) for line in reading.content]
    has, depth = cache(lambda needs: re.search(needs, "\n".join(lines))), 0
    for index in reading.body:
        line, above = reading.content[index], found.get(index - 1)
        if match := next(
            (one for one in noise_like(line) if not one.noise.needs or has(one.noise.needs)), None
        ):
            found[index], depth = match, indent_of(lines[index])
        elif (
            above
            and above.noise.continues
            and indent_of(lines[index]) > depth
            and re.fullmatch(above.noise.continues, lines[index])
        ):
            found[index] = Match(above.noise, 0)
    return found


def _routine_folds(reading: Reading, matches: Mapping[int, Match]) -> Iterator[Fold]:
    for start, stop in runs_of(matches):
        if (
            matches[stop - 1].noise.is_heading
            and stop < reading.body.stop
            and stop not in _recognised(reading)
        ):
            stop -= 1
        counts: Counter[str] = Counter()
        for index in range(start, stop):
            counts[matches[index].noise.label] += matches[index].items
        # Where nothing is counted, tests were started that have not been seen to pass.
        if stop - start >= _MIN_RUN and counts.total():
            yield Fold(
                start, stop, doubt=0, summary=", ".join(_count(n, label) for label, n in counts.items() if n)
            )


def _count(number: int, label: str) -> str:
    return f"{number} {label if number > 1 else re.sub(r'e?s(?<=sses)|s(?= |$)', '', label, count=1)}"


def _is_pass(match: Match) -> bool:
    return match.noise.label.startswith(("passing", "packages"))


class PassingTests:
    """Folds runs of passing tests, unless the command or the task asks about them."""

    name = "passes"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        passes = {index: match for index, match in _recognised(reading).items() if _is_pass(match)}
        if (
            not passes
            or _ASKS_ABOUT_PASSES.search(focus.task)
            or any(map(_LISTS_PASSES.search, reading.intent.commands))
        ):
            return
        # A test that the user named, or that the model has just written, is the one that it looks for.
        asked = names_in("\n".join(reading.intent.commands))
        unnamed = {
            index: match
            for index, match in passes.items()
            if not focus.mentions(
                name for name in names_in(reading.content[index]) - asked if not is_file_name(name)
            )
        }
        yield from _routine_folds(reading, unnamed)


class BuildSteps:
    """Folds runs of successful build steps, downloads and progress."""

    name = "build"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        found = _recognised(reading).items()
        return _routine_folds(
            reading, {at: one for at, one in found if not (_is_pass(one) or one.noise.is_frame)}
        )


class LibraryFrames:
    """Folds the inside of a run of stack frames that belong to libraries."""

    name = "frames"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        frames = {index: match for index, match in _recognised(reading).items() if match.noise.is_frame}
        for start, stop in runs_of(frames):
            inner = [index for index in range(start, stop) if frames[index].items][1:]
            if len(inner) > _MIN_FRAMES:
                yield Fold(
                    inner[0], inner[-1], doubt=0, summary=_count(len(inner) - 1, frames[start].noise.label)
                )


class Blobs:
    """Folds a line of minified code or encoded data that a search or a command dragged in."""

    name = "blobs"
    largest = HUGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if reading.is_only(Kind.READ, Kind.DATA) or reading.has_diff or reading.intent.is_narrowed:
            return
        shortest = _BLOB_LENGTH if len(reading.body) > 1 else _LONE_BLOB_LENGTH
        for index in reading.body:
            if len(line := reading.lines[index]) <= shortest or line.count(" ") >= len(line) / 12:
                continue
            path = hit_path(line[:500])
            is_json = line.startswith(("{", "[")) or '{"' in line[:500]
            if (path or not reading.shows_files) and not is_json:
                start = line[: len(path) + _BLOB_PREVIEW]
                summary = f"a minified line of {len(line):,} characters, which begins {start}"
                yield Fold(index, index + 1, doubt=0, summary=summary)


class Dump:
    """Folds the ordinary lines of a huge output. Its head, its tail and every unusual line stay."""

    name = "dump"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        is_log = reading.is_only(Kind.OUTPUT) and not (reading.shows_files or reading.has_diff)
        if not is_log or reading.intent.is_narrowed or len(reading.text) <= _DUMP_LENGTH:
            return
        middle = [at for at in reading.body[_DUMP_ENDS:-_DUMP_ENDS] if at not in _recognised(reading)]
        folds = list(alike_folds(reading, middle, _MIN_ALIKE, doubt=0))
        # Where much of it is unusual, it is no dump, and was meant to be read.
        if 2 * sum(reading.size(fold.start, fold.stop) for fold in folds) > len(reading.text):
            yield from folds


def alike_folds(reading: Reading, indexes: Sequence[int], min_alike: int, doubt: float) -> Iterator[Fold]:
    """Fold the lines that differ from many others only in numbers, none of which is rare in its column."""
    shapes: defaultdict[str, list[int]] = defaultdict(list)
    for index in indexes:
        shapes[_VARIABLE.sub("0", " ".join(reading.content[index].split()))].append(index)
    ordinary: list[int] = []
    for shape, alike in shapes.items():
        # With no words in common they are a table, and its numbers are the point.
        if len(alike) >= min_alike and sum(map(str.isalpha, shape)) >= 4:
            ordinary += _without_telling_values(reading, alike)
    for start, stop in runs_of(sorted(ordinary), _MIN_RUN):
        summary = f"{stop - start} lines that differ only in their numbers from ones shown"
        yield Fold(start, stop, doubt=doubt, summary=summary)


def _without_telling_values(reading: Reading, alike: Sequence[int]) -> list[int]:
    """Leave out the samples, every line with a rare status or exit code, and the first with each other one.

    A column of times or ids has no such values.
    """
    rows = [_VARIABLE.findall(reading.content[index]) for index in alike]
    telling = set(alike[:_SAMPLES])
    for column in zip(*rows, strict=False):
        counts, few = Counter(column), max(1, _RARE * len(column))
        if sum(count for count in counts.values() if count <= few) <= len(column) / 4:
            telling.update(index for index, value in zip(alike, column, strict=True) if counts[value] <= few)
            telling.update(alike[column.index(value)] for value, count in counts.items() if count > few)
    return [index for index in alike if index not in telling]


NOISE_CODECS = (PassingTests(), BuildSteps(), LibraryFrames(), Blobs(), Dump())
