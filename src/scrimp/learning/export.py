"""The lines that `export` and `split` write. Add fields freely; any other change needs a new `SCHEMA`."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import msgspec

from scrimp.core.examples import Example, Source
from scrimp.learning.traffic import Settled
from scrimp.store.feedback import Label
from scrimp.store.history import Recorded

SCHEMA = 1

Line = dict[str, object]
TextOf = Callable[[Recorded, str], object]


def decision_line(settled: Settled, labels: Mapping[int, Label], text_of: TextOf | None) -> Line:
    decision, stored = settled.decision, labels.get(settled.decision.id)
    label = stored if stored and stored.source is Source.PERSON else settled.label or stored
    line: Line = {"schema": SCHEMA, "record": "decision", **msgspec.to_builtins(decision)}
    line |= dict(zip(("label", "label_source", "label_reason"), label or (None, None, ""), strict=True))
    examples = [_fields(one) for one in settled.examples]
    if text_of:
        line["text"] = text_of(decision, "")
        for fields, one in zip(examples, settled.examples, strict=True):
            if (text := text_of(decision, one.subject)) != line["text"]:
                fields["text"] = text
    return line | {"examples": examples}


def example_line(example: Example) -> Line:
    return {"schema": SCHEMA, "record": "example", **_fields(example)}


def _fields(example: Example) -> Line:
    fields: Line = msgspec.to_builtins(example)
    return fields
