"""How the model of this request could get a hidden tool back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import StrEnum

from scrimp.core.features import Feature
from scrimp.core.runs import PREVIEW_AGENT
from scrimp.engine.context import RequestContext
from scrimp.providers.appending import holds_its_history
from scrimp.providers.tools import Tool

LOADER = re.compile(r"(?:mcp_{1,2})?scrimp[_.]{1,2}load_tools")
# tests/e2e/test_tool_gate.py shows each of these with the real agent.
_RETURN_SEARCHES = ("claude", "omp", PREVIEW_AGENT)
_TAKE_LOADER = ("opencode",)  # it drops a search from its history, but keeps any call of a tool that it knows


class Means(StrEnum):
    SEARCH = "search"  # the provider searches, and the client sends the search back
    LOADER = "loader"  # the model calls a tool of ours, and we answer with the provider's references
    REMOVAL = "removal"  # it cannot


def means_of(context: RequestContext, tools: Sequence[Tool]) -> Means:
    can_defer = context.profile.has_tool_search and context.own_profile.has_tool_search
    if context.dialect.name != "anthropic" or not can_defer or not holds_its_history(context.conversation):
        return Means.REMOVAL
    agent = context.client.agent
    if agent in _TAKE_LOADER and (loader_in(tools) or Feature.TOOL_GATE not in context.run.apply):
        return Means.LOADER
    # Claude Code leaves this member out when it is told that its gateway refuses betas.
    refuses_betas = agent == "claude" and "context_management" not in context.conversation.fields
    return Means.SEARCH if agent in _RETURN_SEARCHES and not refuses_betas else Means.REMOVAL


def loader_in(tools: Sequence[Tool]) -> str:
    return next((tool.name for tool in tools if LOADER.fullmatch(tool.name)), "")
