"""Hand a thread's gate on to the thread that the agent starts from its summary.

The summary replaces the opening words, so the new thread finds no pin. Without the gate its tools would
differ from those in the provider's cache.
"""

import logging

from scrimp.core.pins import GatePin, Pin
from scrimp.core.text import digest
from scrimp.engine.context import RequestContext
from scrimp.store.errors import StoreError
from scrimp.store.pins import Pins

log = logging.getLogger(__name__)


def hand_on(pins: Pins, context: RequestContext, gate: GatePin) -> None:
    """Store the gate for the session, if this request asks for a summary."""
    conversation, prompt = context.conversation, context.client.profile.summary_prompt
    if not (context.is_side_call and prompt and _can_be_followed(context)):
        return
    latest = conversation.messages[conversation.answered :]
    if any(text.startswith(prompt) for message in latest for text in message.texts):
        try:
            pins.commit(context.origin, {_session_key(context): Pin(gate=gate)}, ())
        except StoreError as error:
            log.warning("the tool gate will end with this compaction: %s", error)


def inherited(pins: Pins, context: RequestContext) -> GatePin | None:
    """Return the session's gate, unless the model may have answered this thread without it."""
    # The agent keeps its last reply. Any further one may have come after the summary, and past scrimp.
    is_first = context.history.steps <= 1 or context.client.profile.compacted_header in context.headers
    if not (is_first and _can_be_followed(context)):
        return None
    key = _session_key(context)
    pin = pins.get(context.origin.user, [key]).get(key)
    return pin.gate if pin else None


def _can_be_followed(context: RequestContext) -> bool:
    return bool(context.client.session and context.client.profile.compacted_header)


def _session_key(context: RequestContext) -> bytes:
    client = context.client
    return digest("gate", client.agent, client.session, client.branch)
