"""Prefixes that say the same thing on line after line: a file's line numbers, a search hit's path."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from scrimp.codecs.commands import Kind
from scrimp.codecs.reading import Reading

NUMBER_EVERY = 20
_PATH = r"(?:[A-Za-z]:)?[^\s:\"'=(<>{}\[][^:\"'=<>{}\t]{0,400}?"
_HIT = re.compile(rf"({_PATH}):(?:\d+:|(?<=\.\w:)|(?<=\.\w\w:)|(?<=\.\w\w\w:))")
_CONTEXT_NUMBER = re.compile(r"-\d+-")
_NUMBERED_CONTEXT = re.compile(r"(\d{1,7})-")
_NUMBERED_HIT = re.compile(r"(\d{1,7})[-:]")
_LOOKS_NUMBERED = re.compile(r"\s*\d+(?:[\t→:|]|$)")


class Heading(NamedTuple):
    """A prefix that is shown once, above the lines that share it."""

    text: str
    width: int  # of the prefix that each line loses


def is_thinned(reading: Reading, index: int, follows_previous: bool) -> bool:
    """Whether the line can go without its number: it is counted from the one above."""
    own, previous = reading.numbers.get(index), reading.numbers.get(index - 1)
    return bool(
        own
        and previous
        and follows_previous
        and previous.number + 1 == own.number
        and own.number % NUMBER_EVERY
        and index + 1 in reading.numbers
        and not _LOOKS_NUMBERED.match(reading.content[index])  # its text would pass for a number
    )


def context_number_width(line: str, previous: str) -> int:
    """Of the number on a search's context line, where it counts on from the line above."""
    own, above = _NUMBERED_CONTEXT.match(line), _NUMBERED_HIT.match(previous)
    if not own or not above or int(own[1]) != int(above[1]) + 1 or not int(own[1]) % NUMBER_EVERY:
        return 0
    rest = line[own.end() :]
    return (
        0
        if rest == "--" or _NUMBERED_HIT.match(rest) or _LOOKS_NUMBERED.match(rest) or hit_path(rest)
        else own.end()
    )


def headings(reading: Reading) -> dict[int, Heading]:
    """The heading that each line falls under."""
    kinds, lines = reading.intent.kinds, reading.lines
    found: list[Heading | None] = [None] * len(lines)
    if Kind.SEARCH in kinds:
        _find_hits(reading, found)
    return _worth_a_heading(found, lines)


def hit_path(line: str) -> str:
    """The path that a search hit begins with, if any."""
    match = _HIT.match(line)
    is_path = (
        match and ("/" in match[1] or "." in match[1]) and (" " not in match[1] or match[1].count("/") > 1)
    )
    return match[1] if match and is_path else ""


def _find_hits(reading: Reading, found: list[Heading | None]) -> None:
    lines = reading.lines
    beside_reads = Kind.READ in reading.intent.kinds  # then only `path:12:` is sure to be a hit
    for indexes in (reading.body, reversed(reading.body)):  # context lines stand on both sides of a hit
        path = ""
        for index in indexes:
            line = lines[index]
            if path and line.startswith(path) and _CONTEXT_NUMBER.match(line, len(path)):
                found[index] = Heading(path, len(path) + 1)
            elif index not in reading.numbers and (own := hit_path(line)):
                path = own
                if re.match(r"\d+:", line[len(path) + 1 : len(path) + 12]):
                    found[index] = Heading(path, len(path) + 1)
                elif not beside_reads:
                    found[index] = Heading(path, len(path))  # no number, so the colon marks the hit


def _worth_a_heading(found: Sequence[Heading | None], lines: Sequence[str]) -> dict[int, Heading]:
    worthwhile = {}
    indexes = (index for index in range(len(lines)) if lines[index] != "--")
    for heading, group in groupby(indexes, found.__getitem__):
        members = list(group)
        if heading and len(members) > 1:
            worthwhile.update(dict.fromkeys(members, heading))
    return worthwhile
