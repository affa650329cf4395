"""The built-in codecs. Each names lines that could be withheld; the price decides whether they are."""

from collections.abc import Iterable

from scrimp.codecs.fold import Codec
from scrimp.codecs.folds.files import GeneratedDiffs, LargeDiff, LargeJson, MarkdownSections, SourceOutline
from scrimp.codecs.folds.output import (
    LongLines,
    LongListing,
    LongOutput,
    ManyHits,
    PassingTests,
    RepetitiveLog,
)
from scrimp.core.plugins import Add, hookimpl


@hookimpl
def register_codecs(add: Add) -> None:
    """Add the built-in codecs. Where two name the same line, the earlier one has it."""
    for codec in (
        SourceOutline,
        MarkdownSections,
        GeneratedDiffs,
        LargeDiff,
        PassingTests,
        LargeJson,
        LongLines,
        ManyHits,
        LongListing,
        RepetitiveLog,
        LongOutput,
    ):
        add(codec())


def in_order(codecs: Iterable[Codec]) -> list[Codec]:
    """Put last the two codecs that take any long text, or they would leave a plugin's codec nothing."""
    return sorted(codecs, key=lambda codec: isinstance(codec, RepetitiveLog | LongOutput))
