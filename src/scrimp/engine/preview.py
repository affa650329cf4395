"""A request as the slots would see it if none of it had been sent. No pin is read or written."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from scrimp.build import all_dialects
from scrimp.codecs.envelope import RecoveryMethod
from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation
from scrimp.core.errors import ScrimpError
from scrimp.core.exchanges import RequestKind
from scrimp.core.features import Feature, Recovery
from scrimp.core.runs import PREVIEW_AGENT, Run
from scrimp.engine import pins, viewing
from scrimp.engine.context import RequestContext
from scrimp.engine.costs import TokenCosts
from scrimp.engine.engine import EngineDeps
from scrimp.engine.history import History
from scrimp.engine.planner import Option, Proposal
from scrimp.providers import caching
from scrimp.providers.dialect import Dialect, Json, as_dicts, as_str
from scrimp.providers.json_spans import NotJsonError, WrongShapeError, to_json
from scrimp.providers.models import profile_of
from scrimp.providers.parser import RequestParser

# The others act on what was sent before, and here nothing was.
FEATURES = frozenset({Feature.CODEC, Feature.TOOL_GATE, Feature.CONTEXT, Feature.EFFORT})
_TASK_MODEL = "claude-sonnet-5-6"


def request_for(task: str) -> bytes:
    return to_json({"model": _TASK_MODEL, "messages": [{"role": "user", "content": task}]})


def view_of(
    parts: EngineDeps, body: bytes, find_files: Callable[[RequestContext], Sequence[str]] = lambda context: ()
) -> RequestContext:
    dialect, conversation = _read(body)
    history, client, now = History(b""), Client(PREVIEW_AGENT), time.time()
    history.extend(conversation.messages)
    model, tokens, settings = conversation.preamble.model, conversation.tokens, parts.settings
    rates = parts.prices.rates(model, now, tokens)
    is_new_turn = viewing.kind_of(conversation, client) is RequestKind.TURN
    return RequestContext(
        conversation=conversation,
        history=history,
        dialect=dialect,
        client=client,
        run=Run(agent=PREVIEW_AGENT, apply=FEATURES, codec=settings.codec),
        settings=settings,
        at=now,
        kind=RequestKind.TURN if is_new_turn else RequestKind.CONTINUATION,
        applied=FEATURES,
        route=RecoveryMethod(Recovery.NONE if settings.recovery is Recovery.NONE else Recovery.SHELL),
        profile=parts.profile_of(model),
        costs=TokenCosts.of(rates, caching.asks_for_long(conversation), tokens, is_subagent=False),
        new_entries=list(history.unpinned),
        find_files=find_files,
    )


def proposals_for(parts: EngineDeps, context: RequestContext) -> list[Proposal]:
    """Every option is worked out, so that a plan's count of tokens is exact."""
    offered = pins.gather([slot for slot in parts.slots if slot.feature in FEATURES], context)
    return [replace(one, options=list(filter(None, map(_worked_out, one.options)))) for one in offered]


def _worked_out(option: Option) -> Option | None:
    edit = option.build_edit()
    return replace(option, saved_tokens=edit.saved_tokens, build_edit=lambda: edit) if edit else None


def _read(body: bytes) -> tuple[Dialect, Conversation]:
    try:
        request = json.loads(body)
        name = _dialect_of(request if isinstance(request, dict) else {})
        dialect = next(one for one in all_dialects() if one.name == name)
        return dialect, RequestParser().read(dialect, "", body)
    except (ValueError, RecursionError, NotJsonError) as error:
        raise ScrimpError(f"the request is not JSON ({error}); save the body of one request") from error
    except WrongShapeError as error:
        raise ScrimpError(
            f"the JSON is no request to a model ({error}); save the body of one request"
        ) from error


def _dialect_of(request: Json) -> str:
    """A file has no path to tell by."""
    if "contents" in request or "request" in request:
        return "gemini"
    if "input" in request:
        return "responses"
    is_chat = (
        any("function" in tool for tool in as_dicts(request.get("tools")))
        or any("tool_calls" in message for message in as_dicts(request.get("messages")))
        or profile_of(as_str(request.get("model"))).provider == "openai"
    )
    return "chat" if is_chat else "anthropic"
