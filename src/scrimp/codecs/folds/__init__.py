"""The built-in codecs. Each names lines that could be withheld; the price decides whether they are."""

from collections.abc import Iterable

from scrimp.codecs.fold import Codec
from scrimp.codecs.folds.data import LargeJson
from scrimp.codecs.folds.diffs import GeneratedDiffs, LargeDiff
from scrimp.codecs.folds.logs import LongOutput, PassingTests, RepetitiveLog
from scrimp.codecs.folds.searches import LongLines, LongListing, ManyHits
from scrimp.codecs.folds.source import MarkdownSections, SourceOutline
from scrimp.core.plugins import Add, hookimpl


@hookimpl
def register_codecs(add: Add) -> None:
    """Where two codecs name the same line, the earlier one has it."""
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
    """The two that take any long text go last, or they would leave a plugin's codec nothing."""
    return sorted(codecs, key=lambda codec: isinstance(codec, RepetitiveLog | LongOutput))
