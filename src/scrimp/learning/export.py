"""The JSON lines that `export` and `split` write, and the text behind a decision, where it was kept."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache

import msgspec

from scrimp.core.conversation import Conversation
from scrimp.core.errors import ScrimpError
from scrimp.core.examples import Example, LabelSource
from scrimp.core.features import Feature
from scrimp.core.references import REF_PATTERN
from scrimp.core.text import digest, sanitize
from scrimp.core.turns import read_turns
from scrimp.engine.history import History
from scrimp.features.route.tier import state_of
from scrimp.learning.traffic import LabelledDecision
from scrimp.providers.json_spans import NotJsonError, WrongShapeError
from scrimp.providers.parser import RequestParser
from scrimp.providers.registry import DIALECTS
from scrimp.providers.tools import tools_in
from scrimp.store.decisions import StoredDecision
from scrimp.store.feedback import Label
from scrimp.store.store import Store

SCHEMA = 1  # add fields freely; any other change needs a new number

JsonLine = dict[str, object]
TextOf = Callable[[StoredDecision, str], object]


def decision_line(
    labelled: LabelledDecision, labels: Mapping[int, Label], text_of: TextOf | None
) -> JsonLine:
    decision, stored = labelled.decision, labels.get(labelled.decision.id)
    label = stored if stored and stored.source is LabelSource.PERSON else labelled.label or stored
    line: JsonLine = {"schema": SCHEMA, "record": "decision", **msgspec.to_builtins(decision)}
    line |= dict(zip(("label", "label_source", "label_reason"), label or (None, None, ""), strict=True))
    examples = [_fields(one) for one in labelled.examples]
    if text_of:
        line["text"] = text_of(decision, "")
        for fields, one in zip(examples, labelled.examples, strict=True):
            if (text := text_of(decision, one.subject)) != line["text"]:
                fields["text"] = text
    return line | {"examples": examples}


def example_line(example: Example) -> JsonLine:
    return {"schema": SCHEMA, "record": "example", **_fields(example)}


def _fields(example: Example) -> JsonLine:
    fields: JsonLine = msgspec.to_builtins(example)
    return fields


class DecisionTexts:
    """Finds the text that a decision was about, in an original or in a stored body."""

    def __init__(self, store: Store, user: str) -> None:
        self._store, self._user = store, user
        self._stored = store.bodies.exchange_ids(user)
        self._dialects = DIALECTS
        self._request = lru_cache(1)(self._read)

    def of(self, decision: StoredDecision, subject: str = "") -> object:
        """Return the text of a decision, or of its prediction about `subject`. None if it was not kept."""
        is_whole = not subject or decision.kind in (Feature.CODEC, Feature.DEEP)
        if is_whole and re.fullmatch(REF_PATTERN, decision.subject):
            with suppress(ScrimpError):
                return self._store.vault.get(self._user, decision.subject)
        if not (request := self._request(decision.exchange)):
            return None
        conversation, history = request
        key, _, part = (subject or decision.subject).partition("/")
        if decision.kind == Feature.ROUTE:
            turns = read_turns(conversation.messages)
            return state_of(turns[-1].prompt, turns[:-1]) if turns else None
        if decision.kind == Feature.TOOL_GATE and part:
            tools = (
                tool.summary for tool in tools_in(conversation.preamble.tools) if sanitize(tool.name) == part
            )
            return {"task": "\n".join(turn.words for turn in history.turns), "tool": next(tools, part)}
        result = next((entry.result.text for entry in history.results if entry.key.hex() == key), None)
        return result if result is not None or not history.turns else history.turns[-1].words

    def _read(self, exchange_id: str) -> tuple[Conversation, History] | None:
        if exchange_id not in self._stored:
            return None
        exchange = self._store.ledger.latest(self._user, id=exchange_id)
        body = self._store.bodies.get(self._user, exchange_id)
        if not exchange or not body:
            return None
        try:
            conversation = RequestParser().read(self._dialects[exchange.dialect], "", body.received)
        except (KeyError, NotJsonError, WrongShapeError):
            return None
        history = History(digest(self._user, conversation.opening_words))
        history.extend(conversation.messages)
        return conversation, history
