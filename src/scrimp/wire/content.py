"""Content that is either a string or a list of typed blocks, as Anthropic and OpenAI both have it."""

from __future__ import annotations

from scrimp.core.conversation import JsonPath, Role
from scrimp.wire.dialect import tables
from scrimp.wire.spans import WrongShapeError

_TEXT_BLOCKS = ("text", "input_text", "output_text")


def texts_at(content: object, path: JsonPath) -> list[tuple[str, JsonPath]]:
    """Each text, with the path to it."""
    if isinstance(content, str):
        return [(content, path)]
    return [
        (block["text"], (*path, index, "text"))
        for index, block in enumerate(tables(content))
        if block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str)
    ]


def texts_of(content: object) -> list[str]:
    if not isinstance(content, str | list | None):
        raise WrongShapeError("content is neither text nor a list")
    return [text for text, _ in texts_at(content, ())]


def role_of(name: object) -> Role:
    if name in ("assistant", "model"):
        return Role.ASSISTANT
    return Role.USER if name in ("user", "tool", "function") else Role.SYSTEM
