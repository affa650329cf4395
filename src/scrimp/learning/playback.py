"""A whole conversation, played through some slots with no proxy, store or provider."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation, Field, Message, Preamble, Role
from scrimp.core.examples import Example
from scrimp.core.exchanges import Exchange, RequestKind
from scrimp.core.features import Recovery
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.core.usage import Rates
from scrimp.engine.context import RequestContext
from scrimp.engine.costs import TokenCosts
from scrimp.engine.history import History
from scrimp.engine.pins import decide
from scrimp.engine.slot import Slot
from scrimp.learning.harvest import Harvest
from scrimp.providers.anthropic.messages import AnthropicMessages
from scrimp.providers.models import profile_of

_ANY_DIALECT = AnthropicMessages()  # nothing is written into a body


@dataclass(frozen=True, kw_only=True)
class Played:
    anchor: bytes
    at: float
    model: str
    rates: Rates | None
    system: str
    messages: Sequence[Message]
    fixed_tokens: int
    long_cache: bool
    is_subagent: bool = False

    @property
    def family(self) -> str:
        return self.anchor.hex()[:12]


def play(
    played: Played,
    slots: Sequence[Slot],
    after_step: Callable[[RequestContext], None],
    run: Run | None = None,
) -> History:
    history, settings, profile = History(played.anchor), Settings(), profile_of(played.model)
    mark = {"type": "ephemeral", "ttl": "1h" if played.long_cache else "5m"}
    preamble = Preamble(model=played.model, system=Field(b"", [{"text": "", "cache_control": mark}]))
    for count in range(1, len(played.messages)):
        if played.messages[count].role is not Role.ASSISTANT:
            continue
        messages = played.messages[:count]
        history.extend(messages)
        tokens = played.fixed_tokens + history.sources.total()
        context = RequestContext(
            conversation=Conversation(b"", preamble, messages, (), {}, {}),
            history=history,
            dialect=_ANY_DIALECT,
            client=Client(),
            run=run or Run(),
            settings=settings,
            at=0,
            kind=RequestKind.CONTINUATION,
            applied=frozenset(slot.feature for slot in slots),
            route=RecoveryMethod(Recovery.SHELL),
            profile=profile,
            costs=TokenCosts.of(played.rates, played.long_cache, tokens, played.is_subagent),
            new_entries=list(history.unpinned),
        )
        draft = decide(slots, context, Exchange(id="", at=0, agent="", dialect=""))
        history.adopt(draft.pins_for(history.unpinned))
        after_step(context)
    history.extend(played.messages)
    return history


def examples_in(
    played: Played, codec: Slot, run: Run | None = None, with_names: bool = False
) -> list[Example]:
    harvest = Harvest(with_names)
    history = play(played, [codec], harvest.note, run)
    return list(harvest.examples(history, played.system, played.family, played.at))
