"""Whether this request's model can really get withheld text back. If not, none is withheld."""

from __future__ import annotations

import re
from functools import lru_cache

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.codecs.intent import SHELLS
from scrimp.core.conversation import Conversation, Field, Role
from scrimp.core.features import Recovery
from scrimp.core.runs import Run
from scrimp.engine.history import History

_EXPAND_TOOL = re.compile(rb"(?:xd://)?(?:mcp_{1,2})?scrimp[_.]{1,2}expand\b")
_TOOL_NAME = re.compile(rb'"(?:name|type)":\s*"([\w.:/-]+)"')
_EARLY_MESSAGES = 6


def route_for(run: Run, conversation: Conversation, history: History) -> RecoveryMethod:
    if run.recovery is Recovery.SHELL and _has_shell(conversation, history):
        return RecoveryMethod(Recovery.SHELL, options=run.expand_options)
    if run.recovery is Recovery.MCP and (tool := _expand_tool(conversation, history) or run.expand_tool):
        return RecoveryMethod(Recovery.MCP, tool=tool)
    return RecoveryMethod()


def _has_shell(conversation: Conversation, history: History) -> bool:
    """A sub-agent may have no shell. Where a request lists no tools at all, the user's word stands."""
    tools = conversation.preamble.tools
    if tools is None or not tools.value or _lists_shell(tools):
        return True
    return any(entry.intent.commands for entry in history.results)


@lru_cache(maxsize=32)
def _lists_shell(tools: Field) -> bool:
    return any(name.decode() in SHELLS for name in _TOOL_NAME.findall(tools.raw))


def _expand_tool(conversation: Conversation, history: History) -> str:
    """It is among the tools, or the agent names it as one that the model may load."""
    fields = (conversation.preamble.tools, conversation.preamble.system)
    name = next(filter(None, (_found(_EXPAND_TOOL, field) for field in fields if field)), b"")
    if not name:
        messages = (
            message
            for index, message in enumerate(history.messages)
            if message.role is Role.SYSTEM
            or (index < _EARLY_MESSAGES and message.texts and not message.calls)
        )
        for message in messages:
            if _EXPAND_TOOL not in message.notes:
                injected = [text for text in message.texts if text not in message.key_text]
                match = _EXPAND_TOOL.search("\n".join(injected).encode(errors="replace"))
                message.notes[_EXPAND_TOOL] = match[0] if match else b""
            if name := message.notes[_EXPAND_TOOL]:
                break
    return f"the tool {name.decode()}" if name else ""


@lru_cache(maxsize=32)
def _found(pattern: re.Pattern[bytes], field: Field) -> bytes:
    match = pattern.search(field.raw)
    return match[0] if match else b""
