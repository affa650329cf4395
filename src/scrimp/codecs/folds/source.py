"""Whole files, as outlines. A ranged read is never outlined: it keeps every line asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from scrimp.codecs.focus import Focus
from scrimp.codecs.fold import LARGE, Fold
from scrimp.codecs.reading import Reading
from scrimp.syntax import Definition, definitions, language_of

_SHORTEST_FILE = 80  # lines
_SHORTEST_BODY = 5
_HAS_BODY = ("function", "method", "constant")
_CLOSES = re.compile(r"\s*[)\]}]+[;,]?\s*")
_DOCSTRING = re.compile(r'\s*[rR]?("""|\'\'\')')
_TO_BE_FOLLOWED = re.compile(
    r"plan|spec|task|todo|prompt|instruction|requirement|contributing", re.IGNORECASE
)


def _definitions_in(reading: Reading, language: str) -> Sequence[Definition]:
    body = reading.body
    if len(body) < _SHORTEST_FILE:
        return ()
    return definitions("\n".join(reading.content[body.start : body.stop]), language)


class SourceOutline:
    """Keeps imports, types, comments and signatures, and every definition that the conversation names."""

    name = "outline"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        language = language_of(reading.whole_file)
        if not language or language in ("markdown", "rst"):
            return
        offset, covered = reading.body.start, 0
        for definition in _definitions_in(reading, language):
            if definition.kind not in _HAS_BODY or definition.first_line <= covered:
                continue
            covered = definition.last_line
            if focus.mentions([definition.name.rpartition("::")[2]]):
                continue
            start, stop = offset + definition.body_line, offset + definition.last_line
            if start < stop and _DOCSTRING.match(reading.content[start]):
                start += 1
            if _CLOSES.fullmatch(reading.content[stop - 1]):
                stop -= 1
            if stop - start >= _SHORTEST_BODY:
                yield Fold(start, stop, doubt=0.3 + 0.7 * focus.overlap(definition.name))


class MarkdownSections:
    """Keeps every heading, and the line under it."""

    name = "sections"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        path = reading.whole_file
        # A document that the user points at, or a plan, is read to be followed.
        if language_of(path) != "markdown" or focus.is_about(path) or _TO_BE_FOLLOWED.search(path):
            return
        headings, offset = _definitions_in(reading, "markdown"), reading.body.start
        ends = [*(offset + heading.first_line - 1 for heading in headings[1:]), reading.body.stop]
        for heading, stop in list(zip(headings, ends, strict=False))[1:]:
            filled = (at for at in range(offset + heading.body_line, stop) if reading.content[at].strip())
            lead = next(filled, stop)
            start = lead if lead < stop and reading.content[lead].startswith("```") else lead + 1
            if stop - start >= _SHORTEST_BODY and (overlap := focus.overlap(heading.name)) < 1:
                yield Fold(start, stop, doubt=0.3 + 0.7 * overlap)
