"""The built-in dialects."""

from scrimp.core.plugins import Add, hookimpl
from scrimp.wire.dialects.anthropic import AnthropicMessages
from scrimp.wire.dialects.gemini import Gemini
from scrimp.wire.dialects.openai_chat import OpenAIChat
from scrimp.wire.dialects.openai_responses import OpenAIResponses


@hookimpl
def register_dialects(add: Add) -> None:
    for dialect in (AnthropicMessages(), OpenAIChat(), OpenAIResponses(), Gemini()):
        add(dialect)
