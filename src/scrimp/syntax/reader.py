"""Choose the reader for a language."""

from __future__ import annotations

from scrimp.syntax.code import read_code
from scrimp.syntax.facts import Definition, Outline
from scrimp.syntax.headings import markdown_headings, rst_headings
from scrimp.syntax.languages import GRAMMARS

_PROSE = {"markdown": markdown_headings, "rst": rst_headings}


def outline(text: str, language: str) -> Outline:
    """Whatever parses in `text`, which may be a fragment. An unknown language gives nothing."""
    text = text.removeprefix("\ufeff")
    if language in _PROSE:
        return Outline(tuple(_PROSE[language](text)))
    return read_code(text, language) if language in GRAMMARS else Outline()


def definitions(text: str, language: str) -> list[Definition]:
    return list(outline(text, language).definitions)
