"""The built-in dialects."""

from scrimp.core.plugins import Add, hookimpl
from scrimp.providers.anthropic.messages import AnthropicMessages
from scrimp.providers.gemini import Gemini
from scrimp.providers.openai.chat import OpenAIChat
from scrimp.providers.openai.responses import OpenAIResponses


@hookimpl
def register_dialects(add: Add) -> None:
    for dialect in (AnthropicMessages(), OpenAIChat(), OpenAIResponses(), Gemini()):
        add(dialect)
