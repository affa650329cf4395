"""Add to a user's turn by the means that each provider has, and touch nothing before it."""

from __future__ import annotations

from scrimp.core.conversation import Conversation, Message, Role
from scrimp.providers.dialect import Dialect, Json, as_dict, as_str, field_value
from scrimp.providers.json_spans import Splice, span_in_message, to_json, value_at

EFFORT_BETA = "mid-conversation-output-config-2026-07-01"
_EFFORT_HOLDERS = {"anthropic": "output_config", "responses": "reasoning"}


def can_append(conversation: Conversation, index: int) -> bool:
    """Not where the whole input is one string."""
    return conversation.messages[index].raw.startswith(b"{")


def holds_its_history(conversation: Conversation) -> bool:
    """Else a later request may leave this one with the provider, out of our sight."""
    preamble = conversation.preamble
    return not (preamble.previous_response or preamble.is_kept or preamble.is_thread)


def note_after(dialect: Dialect, conversation: Conversation, index: int, note: str) -> list[Splice]:
    """`note` follows the user's words in the message at `index`."""
    if not can_append(conversation, index):
        return []
    if dialect.name in ("anthropic", "responses"):
        # A message of its own: the provider joins the two, and the user's stays free to take a cache mark.
        kind = "text" if dialect.name == "anthropic" else "input_text"
        return [_after(conversation, index, {"role": "user", "content": [{"type": kind, "text": note}]})]
    # Many servers of the other dialects want the roles to alternate.
    is_gemini = dialect.name == "gemini"
    start, end = span_in_message(conversation, index, ("parts" if is_gemini else "content",))
    if conversation.body.startswith(b'"', start):
        return [Splice(end - 1, end - 1, to_json(f"\n\n{note}")[1:-1])]
    part = {"text": note} if is_gemini else {"type": "text", "text": note}
    return [Splice(end - 1, end - 1, b"," + to_json(part))]


def has_effort_updates(dialect: Dialect) -> bool:
    return dialect.name in _EFFORT_HOLDERS


def effort_asked(dialect: Dialect, conversation: Conversation) -> str:
    """At the top of the request."""
    return as_str(as_dict(field_value(conversation.fields, _EFFORT_HOLDERS[dialect.name])).get("effort"))


def effort_set_by(dialect: Dialect, message: Message) -> str:
    holder = _EFFORT_HOLDERS[dialect.name]
    if message.role is not Role.SYSTEM:
        return ""
    if holder not in message.notes:
        message.notes[holder] = as_str(
            as_dict(as_dict(value_at(message.raw, 0)[0]).get(holder)).get("effort")
        )
    return as_str(message.notes[holder])


def effort_place(conversation: Conversation, index: int) -> int:
    """The last message of the turn at `index`. A client's own setting follows the user's words."""
    messages = conversation.messages
    while index + 1 < len(messages) and messages[index + 1].role is Role.SYSTEM:
        index += 1
    return index


def effort_update(dialect: Dialect, conversation: Conversation, index: int, effort: str) -> Splice:
    """It holds from the answer to the turn at `index` until the next update."""
    if dialect.name == "anthropic":
        update: Json = {"role": "system", "content": [], "output_config": {"effort": effort}}
        return _after(conversation, effort_place(conversation, index), update)
    at = conversation.offsets[index]
    return Splice(at, at, to_json({"type": "configuration_update", "reasoning": {"effort": effort}}) + b",")


def _after(conversation: Conversation, index: int, message: Json) -> Splice:
    end = conversation.offsets[index] + len(conversation.messages[index].raw)
    return Splice(end, end, b"," + to_json(message))
