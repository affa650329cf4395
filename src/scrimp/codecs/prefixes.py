"""Shorten the prefixes that say the same on line after line: line numbers and paths. Nothing is lost."""

from __future__ import annotations

import re
from itertools import groupby

from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, hit_path

_NUMBER_EVERY = 10
_NUMBERS_NOTE = f"every {_NUMBER_EVERY}th line and each definition is numbered"
_PATHS_NOTE = "hits grouped by file"
_DEFINITION = re.compile(
    r"\s*(?:(?:export|default|pub|async|public|private|protected|static)\S* )*"
    r"(?:def|class|func|fn|function|type|interface|struct|enum|impl) \S"
)
_LOOKS_NUMBERED = re.compile(r"\s*\d+(?:[\t→:|]|$)")

_CONTEXT_NUMBER = re.compile(r"-\d+-")
_HIT_NUMBER = re.compile(r":\d+:")
_LOOKS_LIKE_A_HIT = re.compile(r"\d+[-:]|:|--$")
_CONTEXT_PATH = re.compile(r"([^\s:]{1,400}?\.[A-Za-z]{1,5})-\d+-")
_END = "[end]"


def shortened(reading: Reading, span: range, thins_numbers: bool) -> tuple[list[str], str]:
    """Return a run of lines as it is shown, and what the header should say about that, if anything."""
    plain = reading.lines[span.start : span.stop]
    if thins_numbers:
        shown, note = _with_fewer_numbers(reading, span), _NUMBERS_NOTE
    elif Kind.SEARCH in reading.intent.kinds:
        above = hit_path(reading.lines[span.start - 1]) if span.start > reading.body.start else ""
        shown, note = _grouped(reading, plain, above), _PATHS_NOTE
    else:
        return plain, ""
    return shown, "" if shown == plain else note


def _with_fewer_numbers(reading: Reading, span: range) -> list[str]:
    """Drop a line's number where it follows from the line above. The first and last of a run keep theirs."""
    lines, content, numbers = reading.lines, reading.content, reading.numbers
    shown = lines[span.start : span.stop]
    for index in span[1:-1]:
        own, above, below = numbers.get(index), numbers.get(index - 1), numbers.get(index + 1)
        if (
            own
            and own.number % _NUMBER_EVERY
            and above
            and below
            and above.number + 1 == own.number == below.number - 1
            and above.width == own.width == below.width  # so the prefix can be told from its neighbours'
            and not _LOOKS_NUMBERED.match(content[index])
            and not _DEFINITION.match(content[index])
        ):
            shown[index - span.start] = content[index]
    return shown


def _grouped(reading: Reading, lines: list[str], heading: str) -> list[str]:
    """Put `[in PATH]` above the hits in one file, in place of each one's path.

    A group ends at the first line that does not look like its members, or else at `[end]`.
    `heading` is the file of a fold just above, whose group may seem to go on.
    A listing is not grouped: the model copies whole paths from it.
    """
    shown: list[str] = []
    paths = _paths(reading, lines)
    for path, group in groupby(zip(paths, lines, strict=True), lambda pair: pair[0]):
        members = [line for _, line in group]
        if path and len(members) > 1:
            heading = path
            shown += [f"[in {path}]", *(_without_path(line, path) for line in members)]
        else:
            shown += [_END] * bool(heading and _LOOKS_LIKE_A_HIT.match(members[0])) + members
            heading = ""
    return shown


def _paths(reading: Reading, lines: list[str]) -> list[str]:
    """Return the file that each line begins with, if any. A `--` between hits goes with them."""
    paths = [""] * len(lines)
    beside_others = not reading.is_only(Kind.LISTING, Kind.SEARCH)  # then only `path:12:` is sure to be a hit
    for indexes in (range(len(lines)), reversed(range(len(lines)))):  # context stands on both sides of a hit
        path = ""
        for index in indexes:
            line = lines[index]
            if path and line.startswith(path) and _CONTEXT_NUMBER.match(line, len(path)):
                paths[index] = path
            elif (own := hit_path(line)) and (not beside_others or _HIT_NUMBER.match(line, len(own))):
                paths[index] = paths[index] or own
            path = paths[index] or path
    for index, line in enumerate(lines):
        if not paths[index] and not beside_others and (context := _CONTEXT_PATH.match(line)):
            paths[index] = context[1]  # some tools spell a hit's path and its context's differently
    for index, line in enumerate(lines):
        if line == "--" and 0 < index < len(lines) - 1 and paths[index - 1] == paths[index + 1]:
            paths[index] = paths[index + 1]
    return paths


def _without_path(line: str, path: str) -> str:
    """A numbered line begins with its number. A hit with none keeps its colon."""
    if line == "--":
        return line
    rest = line[len(path) :]
    return rest[1:] if _HIT_NUMBER.match(rest) or rest[0] == "-" else rest
