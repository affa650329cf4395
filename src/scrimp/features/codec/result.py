"""One new tool result, and the forms that it could take."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from scrimp.codecs import repeats
from scrimp.codecs.envelope import render
from scrimp.codecs.focus import base_name
from scrimp.codecs.fold import LARGE, Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, unwrap
from scrimp.codecs.repeats import Source
from scrimp.core.features import Recovery
from scrimp.core.references import ref_from_hash
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.engine import exemptions
from scrimp.engine.context import Context
from scrimp.engine.history import ResultEntry
from scrimp.engine.planner import Edit
from scrimp.providers.json_spans import to_json

Gaps = tuple[tuple[int, int], ...]  # runs of lines, from 1, inclusive

_MIN_SAVING = 30  # tokens; less is not worth a form that the model must get used to
_COPIED_LINES = 80  # the model reads a range this short in order to copy it
_RESULTS_LOOKED_BACK = 300
_MAX_PROMPT_LENGTH = 4000
_MAX_SOURCES = 24
# The answer to such a message cites lines, and a model would have to count to each.
_ASKS_FOR_PLACES = re.compile(
    r"(?i)\bline (?:numbers?|refs?|references?)|\b(?:file|path)(?::| and | ?\+ ?)line"
    r"|\b(?:which|what|exact) lines?\b"
    r"|\bcit(?:e|ing|ations?)\b|\bwhere (?:is|are|do|does|each|it is|they are)\b|\binventory\b"
    r"|(?:^|[.!?] |please |you )(?:review|audit)\b"
)


class NewResult:
    """A result that has never been sent. `siblings` holds the gaps of those before it in the same request."""

    def __init__(
        self, entry: ResultEntry, context: Context, siblings: Mapping[ResultEntry, Gaps | None]
    ) -> None:
        self.entry, self.context, self._siblings = entry, context, siblings
        self._wrapped = unwrap(entry.result.text)
        self.reading = Reading(self._wrapped.text, entry.intent, context.edits_by_number)
        self.is_asked_again = exemptions.is_asked_again(entry, context.history)

    @cached_property
    def is_wanted_whole(self) -> bool:
        """Whether the model has asked again after a shortened answer, or reads to mend a failed edit."""
        return self.is_asked_again or exemptions.follows_failed_edit(self.entry, self.context.history)

    @property
    def may_withhold(self) -> bool:
        can_recover = self.context.recovery.recovery is not Recovery.NONE
        return can_recover and not exemptions.was_withheld_before(self.entry, self.context.history)

    @cached_property
    def _keeps_numbers(self) -> bool:
        """Whether every line must stay under its number: a command, the edit tool or the task needs them."""
        reading, turns = self.reading, self.context.history.turns
        if reading.edits_by_number or not reading.numbers:
            return reading.edits_by_number
        return bool(
            reading.intent.commands
            or (turns and _ASKS_FOR_PLACES.search(turns[-1].words[:_MAX_PROMPT_LENGTH]))
        )

    @cached_property
    def repeated(self) -> list[Fold]:
        ranges = sum(part.is_ranged for part in self.entry.intent.printed if part.kind is Kind.READ)
        if (
            len(self.reading.body) <= ranges * _COPIED_LINES
            or self._keeps_numbers
            or self.reading.has_diff  # it is read to be checked, line by line
            or len(self.reading.text) > LARGE
        ):
            return []
        may_point = self.context.keeps_history and len(self.reading.body) >= repeats.MIN_RUN
        return repeats.repeats(self.reading, list(islice(self._sources(), _MAX_SOURCES)) if may_point else ())

    def _sources(self) -> Iterator[Source]:
        """Yield the results and edits about the same file or call, and namesakes, newest first."""
        earlier = [
            (entry, entry.call, repeats.name_of(entry.call, entry.intent))
            for entry in reversed(self.context.history.results[-_RESULTS_LOOKED_BACK:])
            if entry.call
            and entry.index <= self.entry.index
            and (entry.pin is not None or entry in self._siblings)
        ]
        related = self._related([entry for entry, _, _ in earlier])
        remaining = Counter(name for entry, _, name in earlier if entry in related)
        for entry, call, name in earlier:
            if entry.intent.edited_paths:
                if entry in related:
                    yield repeats.edit_source(call, entry.intent)
            elif remaining[name]:
                if len(entry.result.text) > LARGE:
                    return  # too large to check for anchors, so nothing older can be named safely
                yield self._source(entry, name, entry in related)
            remaining[name] -= entry in related

    def _related(self, newest_first: Sequence[ResultEntry]) -> set[ResultEntry]:
        own, related = self.entry, set()
        files, last_output = set(map(base_name, (*own.intent.paths, *own.intent.edited_paths))), b""
        for entry in newest_first:
            intent = entry.intent
            if not files.isdisjoint(map(base_name, intent.edited_paths or intent.paths)):
                related.add(entry)
            elif not intent.edited_paths and own.is_same_call(entry):
                # An older output that differs from the latest would read as the latest.
                last_output = last_output or entry.result.digest
                if entry.result.digest == last_output:
                    related.add(entry)
        return related

    def _source(self, entry: ResultEntry, name: str, is_related: bool) -> Source:
        gaps = self._siblings[entry] if entry.pin is None else entry.gaps
        reading = Reading(unwrap(entry.result.text).text, entry.intent)
        source = repeats.result_source(entry.key, name, reading, gaps or ())
        if not is_related:
            return replace(source, lines=(), is_usable=False)
        return replace(source, is_usable=gaps is not None and not entry.is_withheld)

    @property
    def needs(self) -> tuple[bytes, ...]:
        return tuple(dict.fromkeys(fold.needs for fold in self.repeated if fold.needs))

    def edit(self, withheld: Sequence[Fold]) -> Edit | None:
        """Render the result without `withheld`. None where that saves too little."""
        method, result = self.context.recovery, self.entry.result
        envelope = render(
            self.reading,
            [*self.repeated, *withheld],
            method,
            self._ref,
            thins_numbers=bool(self.reading.numbers) and not self._keeps_numbers,
            keeps_places=self.context.is_renumbered,
        )
        shown = self._wrapped.around(envelope.text)
        if len(to_bytes(shown)) >= len(to_bytes(result.text)):
            return None
        if (saved := result.tokens - estimate_tokens(shown)) < _MIN_SAVING:
            return None
        gaps = gaps_of(envelope.folds)
        fields = {
            "shown": to_json(shown),
            "ref": self._ref,
            "gaps": gaps,
            "recovery": method.recovery if envelope.withholds else Recovery.NONE,
            "needs": self.needs,
        }
        return Edit(saved, fields, {"gaps": gaps}, {self._ref: self._wrapped.text}, self._ref)

    @cached_property
    def _ref(self) -> str:
        return ref_from_hash(to_bytes(self._wrapped.text))


def gaps_of(folds: Sequence[Fold]) -> Gaps:
    return tuple(sorted((fold.start + 1, fold.stop) for fold in folds))
