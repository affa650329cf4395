"""All that a slot may know about a request."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.codecs.focus import Focus
from scrimp.codecs.intent import EDITORS
from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation, Field, Role
from scrimp.core.exchanges import RequestKind
from scrimp.core.features import Feature
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.engine.cache import CacheState
from scrimp.engine.costs import TokenCosts
from scrimp.engine.history import Entry, History, ResultEntry, TurnEntry
from scrimp.engine.planner import Proposal
from scrimp.providers import caching
from scrimp.providers.dialect import Dialect, as_dict, as_dicts, as_str
from scrimp.providers.models import Profile

_RECENT_MESSAGES = 8
_MAX_ARGUMENT_LENGTH = 2000
_LINE_PARAMETER = re.compile(r'"((start|end|insert|first|last)_?line|line(_?number)?)":', re.IGNORECASE)


@dataclass(frozen=True, kw_only=True, eq=False)
class RequestContext:
    conversation: Conversation
    history: History
    dialect: Dialect
    client: Client
    run: Run
    settings: Settings
    at: float
    kind: RequestKind
    applied: frozenset[Feature]  # what the run applies, unless paused or held out
    route: RecoveryMethod
    profile: Profile  # of the model that will answer
    costs: TokenCosts
    new_entries: Sequence[Entry]  # never sent, and not yet decided
    routed_from: Profile | None = None  # of the model that the client asked for, if another will answer
    is_renumbered: bool = False  # the host numbers the lines of what we show, so none may move
    shared_messages: int = 0  # with the thread's last request
    last: CacheState | None = None  # the thread's last answered request, if this process saw it
    find_files: Callable[[RequestContext], Sequence[str]] = lambda context: ()
    offered: list[Proposal] = field(default_factory=list)  # by the slots that have run so far

    @property
    def own_profile(self) -> Profile:
        """Of the model that the client asked for. The request must suit it, should a detour be refused."""
        return self.routed_from or self.profile

    @cached_property
    def is_bound(self) -> bool:
        """Whether an edit to the history could void reasoning, now or on a return to an earlier model."""
        history = self.history
        if self.profile.binds_thinking or history.is_bound:
            return True
        # What was answered before we saw it could be any model's.
        unseen = [entry.index for entry in history.unpinned if entry.index < self.conversation.answered]
        return bool(unseen) and any(message.has_reasoning for message in history.messages[unseen[0] :])

    @property
    def is_cold(self) -> bool:
        """The provider's cache is known to hold none of the history."""
        last = self.last
        return bool(
            last and (last.model != self.profile.name or (last.is_lifetime_sure and self.at > last.cold_at))
        )

    @property
    def is_compacting(self) -> bool:
        """Whether this is the first request to carry some stubs. Known once its pins are settled."""
        latest = self.history.batches[-1:]
        is_new = any(batch.decided_at >= self.conversation.answered for batch in latest)
        return is_new and Feature.COMPACT in self.applied

    @cached_property
    def client_marks(self) -> list[str]:
        return caching.marks_of(self.conversation)

    @cached_property
    def likely_files(self) -> Sequence[str]:
        """For the latest user turn, where the code graph is confident; best first."""
        return self.find_files(self)

    @cached_property
    def new_results(self) -> list[ResultEntry]:
        return [entry for entry in self.new_entries if isinstance(entry, ResultEntry)]

    @cached_property
    def new_turn(self) -> TurnEntry | None:
        return next((entry for entry in reversed(self.new_entries) if isinstance(entry, TurnEntry)), None)

    @property
    def edits_by_number(self) -> bool:
        """Whether the agent's edit tool takes line numbers, so that a read must keep every one."""
        tools = self.conversation.preamble.tools
        return self.is_renumbered or self.client.agent == "omp" or bool(tools and _takes_line_numbers(tools))

    @cached_property
    def focus(self) -> Focus:
        turns = self.history.turns
        replies = [m for m in self.history.messages[-_RECENT_MESSAGES:] if m.role is Role.ASSISTANT]
        said = [text for reply in replies for text in reply.texts]
        asked = [
            text[:_MAX_ARGUMENT_LENGTH] for reply in replies for call in reply.calls for text in call.strings
        ]
        return Focus(
            task="\n".join(dict.fromkeys(turn.words for turn in (*turns[:1], *turns[-1:]))),
            recent="\n".join([*asked, *said]),
            edited_files=frozenset(self.history.edited_files),
            likely_files=frozenset(path.rpartition("/")[2] for path in self.likely_files),
        )


@lru_cache(maxsize=32)
def _takes_line_numbers(tools: Field) -> bool:
    schemas = (
        schema
        for tool in as_dicts(tools.value)
        for schema in (tool, *as_dicts(tool.get("functionDeclarations")))
    )
    named = (
        (as_str(schema.get("name") or as_dict(schema.get("function")).get("name")), schema)
        for schema in schemas
    )
    return any(
        not name.startswith("mcp_") and name in EDITORS and _LINE_PARAMETER.search(json.dumps(schema))
        for name, schema in named
    )
