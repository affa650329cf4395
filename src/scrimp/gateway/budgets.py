"""How much a member may still spend today."""

from __future__ import annotations

import re
from typing import NamedTuple

from scrimp.core.runs import LOCAL_USER
from scrimp.engine.engine import Engine
from scrimp.reports.text import dollars
from scrimp.store.team import Member

# Paid routes that are relayed with no count of their tokens.
_UNMETERED = re.compile(
    r"/(batches|embeddings|complete|completions|interactions|images/\w+|audio/\w+|videos)/?$"
    r"|:(\w*[eE]mbedContents?|batchGenerateContent|predict\w*)$"
)


class Standing(NamedTuple):
    has_budget: bool = False
    warning: str = ""
    is_spent: bool = False


def standing_of(member: Member, engine: Engine) -> Standing:
    """Compare a member's budget with their spend, booked or waiting here. It blocks on the store."""
    settings = engine.parts.settings.gateway
    budget = settings.daily_usd if member.daily_usd is None else member.daily_usd
    if budget is None:
        return Standing()
    # The recorder is asked before the ledger, or an exchange that is booked in between would be in neither.
    spent = engine.store.team.spent_today(member.name, engine.recorder.unbooked(member.name))
    warning = f"{member.name} has spent {dollars(spent)} of a daily {dollars(budget)}"
    if spent >= budget:
        return Standing(
            True, f"{warning}; wait for the gateway's midnight, or ask its operator for more", True
        )
    return Standing(True, warning if spent >= settings.warn_at * budget else "")


def may_spend(user: str, engine: Engine) -> bool:
    """Whether scrimp may send a request of its own for this user. It blocks on the store."""
    if user == LOCAL_USER:
        return True
    member = engine.store.team.active(user)
    return member is not None and not standing_of(member, engine).is_spent


def is_unmetered(path: str) -> bool:
    return _UNMETERED.search(path) is not None
