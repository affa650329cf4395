"""A whole conversation, played through some slots with no proxy, store or provider."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.core.agents import Client
from scrimp.core.conversation import Message, Role
from scrimp.core.decisions import Origin
from scrimp.core.examples import Example
from scrimp.core.features import Recovery
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.core.usage import Rates
from scrimp.engine.context import Context
from scrimp.engine.costs import TokenCosts
from scrimp.engine.history import History
from scrimp.engine.pins import pending_writes
from scrimp.engine.planner import Proposal, choose
from scrimp.engine.slot import Slot
from scrimp.engine.steps import collect_proposals
from scrimp.learning.harvest import Harvest

AfterStep = Callable[[Context, Sequence[Proposal]], None]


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
    after_step: AfterStep,
    run: Run | None = None,
) -> History:
    history, settings, run = History(played.anchor), Settings(), run or Run()
    origin = Origin(user=run.user, agent="", thread=played.family, at=played.at)
    for count in range(1, len(played.messages)):
        if played.messages[count].role is not Role.ASSISTANT:
            continue
        history.extend(played.messages[:count])
        tokens = played.fixed_tokens + history.sources.total()
        context = Context(
            origin=origin,
            history=history,
            client=Client(),
            run=run,
            settings=settings,
            applied=frozenset(slot.feature for slot in slots),
            recovery=RecoveryMethod(Recovery.SHELL),
            costs=TokenCosts.of(played.rates, played.long_cache, tokens, played.is_subagent),
            new_entries=list(history.unpinned),
            keeps_history=True,
        )
        proposals = collect_proposals(slots, context)
        history.attach_pins(pending_writes(context, choose(proposals)).pins_for(history))
        after_step(context, proposals)
    history.extend(played.messages)
    return history


def examples_in(
    played: Played, codec: Slot, run: Run | None = None, with_names: bool = False
) -> list[Example]:
    harvest = Harvest(with_names)
    history = play(played, [codec], harvest.note, run)
    return list(harvest.examples(history, played.system, played.family, played.at))
