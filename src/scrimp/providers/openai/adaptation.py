"""Responses and Chat Completions parameters."""

from __future__ import annotations

from scrimp.providers.adaptation import IncompatibleRequestError, put, with_effort, within_limits, without
from scrimp.providers.dialect import Json, as_dict, as_dicts
from scrimp.providers.models import Profile


def fit_responses(request: Json, target: Profile) -> Json:
    for item in as_dicts(request.get("input")):
        _check_item(item, target)
    request = _fit_shared(within_limits(request, target, "max_output_tokens"), target)
    return put(request, "reasoning", with_effort(as_dict(request.get("reasoning")), "effort", target))


def fit_chat(request: Json, target: Profile) -> Json:
    request = _fit_shared(within_limits(request, target, "max_tokens", "max_completion_tokens"), target)
    if (
        "max_tokens" in request and target.provider == "openai" and target.efforts
    ):  # reasoning models refuse it
        request = {"max_completion_tokens": request["max_tokens"]} | without(request, "max_tokens")
    request = put(request, "reasoning", with_effort(as_dict(request.get("reasoning")), "effort", target))
    return with_effort(request, "reasoning_effort", target)


def _fit_shared(request: Json, target: Profile) -> Json:
    if request.get("tool_choice") not in (None, "auto", "none") and not target.takes_forced_tool:
        raise IncompatibleRequestError("a forced tool")
    tools = as_dicts(request.get("tools"))
    if (
        any(one.get("defer_loading") or one.get("type") == "tool_search" for one in tools)
        and not target.has_tool_search
    ):
        raise IncompatibleRequestError("deferred tools")
    return without(
        request, "prompt_cache_retention" if target.takes_cache_options else "prompt_cache_options"
    )


def _check_item(item: Json, target: Profile) -> None:
    """Items are never edited: reasoning is bound to them."""
    if item.get("type") == "additional_tools" and not target.takes_inline_tools:
        raise IncompatibleRequestError("tools among the items")
    if item.get("type") == "configuration_update":
        effort = as_dict(item.get("reasoning")).get("effort")
        if not target.takes_effort_updates or effort not in (None, *target.efforts):
            raise IncompatibleRequestError("a change of settings among the items")
    if not target.takes_cache_options and any(
        "prompt_cache_breakpoint" in one for one in as_dicts(item.get("content"))
    ):
        raise IncompatibleRequestError("cache breakpoints")
