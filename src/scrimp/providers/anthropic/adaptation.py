"""Messages API parameters, betas and system-role messages."""

from __future__ import annotations

from scrimp.providers.adaptation import IncompatibleRequestError, put, with_effort, within_limits, without
from scrimp.providers.dialect import Json, as_dict, as_dicts, as_str
from scrimp.providers.models import Profile

_SMALLEST_BUDGET = 1024
_USUAL_BUDGET = 16_000
# These are tied to the model that they were asked of.
_MODEL_BOUND = ("fallback_credit_token", "fallbacks", "speed")
_SYSTEM_MESSAGE_BETAS = ("mid-conversation-", "per-turn-control", "inline-tools")


def fit(request: Json, target: Profile) -> Json:
    _check_meaning_survives(request, target)
    request = within_limits(request, target, "max_tokens")
    request = put(
        request, "output_config", with_effort(as_dict(request.get("output_config")), "effort", target)
    )
    request = _fit_thinking(request, target)
    return put(request, "messages", _fit_messages(as_dicts(request.get("messages")), target))


def fit_betas(header: str, target: Profile) -> str:
    """A beta goes when its body field does."""
    refused = target.refused_betas
    refused += () if target.efforts else ("effort-",)
    refused += () if target.takes_system_messages else _SYSTEM_MESSAGE_BETAS
    refused += () if target.binds_thinking else ("thinking-binding-controls",)
    return ",".join(beta for beta in header.split(",") if not beta.strip().startswith(refused))


def _check_meaning_survives(request: Json, target: Profile) -> None:
    messages, tools = as_dicts(request.get("messages")), as_dicts(request.get("tools"))
    if any(request.get(key) not in (None, "standard") for key in _MODEL_BOUND):
        raise IncompatibleRequestError("a parameter of one model")
    if as_dict(request.get("tool_choice")).get("type") in ("any", "tool") and not target.takes_forced_tool:
        raise IncompatibleRequestError("a forced tool")
    if any(tool.get("defer_loading") for tool in tools) and not target.has_tool_search:
        raise IncompatibleRequestError("deferred tools")
    if messages and messages[-1].get("role") == "assistant" and not target.takes_prefill:
        raise IncompatibleRequestError("a prefilled reply")


def _fit_thinking(request: Json, target: Profile) -> Json:
    thinking = as_dict(request.get("thinking"))
    kind = thinking.get("type")
    if not target.binds_thinking:
        thinking = without(thinking, "block_binding")
    if kind is None or (kind in target.thinking and kind != "enabled"):
        return put(request, "thinking", thinking)
    if kind not in ("adaptive", "enabled"):
        if any(one.get("type") == "clear_thinking_20251015" for one in _edits(request)):
            raise IncompatibleRequestError("thinking cannot be turned off")
        return without(request, "thinking")
    if "enabled" not in target.thinking:
        return put(request, "thinking", without(thinking, "budget_tokens") | {"type": "adaptive"})
    budget = min(
        thinking.get("budget_tokens", _USUAL_BUDGET), request.get("max_tokens", target.max_output) - 1
    )
    if budget < _SMALLEST_BUDGET:
        raise IncompatibleRequestError("no room to think")
    if kind == "adaptive":  # a budget allows no sampling, and fewer ways to display
        request = without(request, "temperature", "top_k")
        thinking = without(thinking, "display") if thinking.get("display") == "updates" else thinking
    return put(request, "thinking", thinking | {"type": "enabled", "budget_tokens": budget})


def _edits(request: Json) -> list[Json]:
    return as_dicts(as_dict(request.get("context_management")).get("edits"))


def _fit_messages(messages: list[Json], target: Profile) -> list[Json]:
    system = [message for message in messages if message.get("role") == "system"]
    efforts = {as_str(as_dict(message.get("output_config")).get("effort")) for message in system} - {""}
    takes_efforts = not efforts or (target.takes_effort_updates and efforts <= set(target.efforts))
    if not system or (target.takes_system_messages and takes_efforts):
        return messages
    if target.binds_thinking:  # its reasoning would be bound to a history that no other model is sent
        raise IncompatibleRequestError("system messages")
    retold = (_as_reminder(one) if one.get("role") == "system" else one for one in messages)
    return [message for message in retold if message.get("content")]


def _as_reminder(message: Json) -> Json:
    """The same words in the user's role, as Claude Code itself sends them to such a model."""
    content = message.get("content")
    blocks = (
        [{"type": "text", "text": content}] if content and isinstance(content, str) else as_dicts(content)
    )
    if "clear_at" in message or any(block.get("type") != "text" for block in blocks):
        raise IncompatibleRequestError("a system message that is more than text")
    framed = [one | {"text": f"<system-reminder>\n{one.get('text')}\n</system-reminder>"} for one in blocks]
    return {"role": "user", "content": framed}
