"""Headings of Markdown and reStructuredText. A heading's section runs to the next of its rank or above."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from scrimp.syntax.facts import Definition

_ATX = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_SETEXT = re.compile(r" {0,3}(=+|--+)")
_NOT_A_PARAGRAPH = re.compile(r"\s*([-*+>|#]|$)|    ")
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+")


class _Heading(NamedTuple):
    name: str
    rank: int
    first_line: int
    body_line: int


def markdown_headings(text: str) -> list[Definition]:
    lines = _lines(text)
    front_matter = lines.index("---", 1) + 1 if lines[0] == "---" and "---" in lines[1:] else 0
    headings = []
    fence = paragraph = ""
    for number, line in enumerate(lines[front_matter:], front_matter + 1):
        above, paragraph = paragraph, ""
        if fence:
            fence = "" if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif atx := _ATX.fullmatch(line):
            bare = atx[2].rstrip("#")
            headings.append(
                _Heading(bare.strip() if bare.endswith(" ") else atx[2], len(atx[1]), number, number)
            )
        elif above and _SETEXT.fullmatch(line):
            headings.append(_Heading(above, 1 if "=" in line else 2, number - 1, number))
        elif not _NOT_A_PARAGRAPH.match(line):
            paragraph = line.strip()
    return _sections(headings, len(lines))


def rst_headings(text: str) -> list[Definition]:
    lines = _lines(text)
    headings: list[_Heading] = []
    ranks: dict[tuple[str, bool], int] = {}  # a style ranks by its first use
    for number, (title, rule) in enumerate(pairwise(lines), 1):
        if not title or not _ADORNMENT.fullmatch(rule) or _ADORNMENT.fullmatch(title):
            continue
        taken = headings[-1].body_line if headings else 0
        overlined = number - 1 > taken and lines[number - 2] == rule
        if len(rule) >= min(len(title), 4) and (overlined or not title[0].isspace()):
            rank = ranks.setdefault((rule[0], overlined), len(ranks))
            headings.append(_Heading(title.strip(), rank, number - overlined, number + 1))
    return _sections(headings, len(lines))


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.removesuffix("\n").split("\n")]


def _sections(headings: list[_Heading], line_count: int) -> list[Definition]:
    ends = [line_count] * len(headings)
    depths = []
    unclosed: list[int] = []
    for index, heading in enumerate(headings):
        while unclosed and headings[unclosed[-1]].rank >= heading.rank:
            ends[unclosed.pop()] = heading.first_line - 1
        depths.append(len(unclosed))
        unclosed.append(index)
    return [
        Definition(heading.name, "heading", heading.first_line, end, heading.body_line, depth)
        for heading, end, depth in zip(headings, ends, depths, strict=True)
    ]
