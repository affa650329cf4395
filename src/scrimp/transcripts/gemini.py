"""Gemini CLI keeps one document, or a log in which a message is written again as it grows."""

from __future__ import annotations

from collections.abc import Iterator

from scrimp.core.conversation import Role
from scrimp.core.usage import Usage
from scrimp.providers.dialect import Json, as_dict, as_dicts, as_str
from scrimp.transcripts.events import (
    Call,
    Event,
    Reader,
    Said,
    ToolOutput,
    ToolUse,
    UnknownRowError,
    counts_in,
    moment,
    texts_in,
)

# Patches and rewinds change what the model sees later, but not what was billed.
_IDLE_KEYS = ("sessionId", "$set", "$patch", "$rewindTo")
_COUNTS = ("input", "cached", "tool", "output", "thoughts")
_NOTICES = ("info", "warning", "error")


class GeminiCli(Reader):
    agent = "gemini"
    places = (("GEMINI_CLI_HOME", "~", ".gemini/tmp/*/chats/**/*.json*"),)

    def __init__(self, wants_text: bool) -> None:
        super().__init__(wants_text)
        self._newest: Json = {}  # it may yet be written again
        self._read: set[str] = set()

    @staticmethod
    def recognises(row: Json) -> bool:
        return row.get("type") == "gemini" or (
            "sessionId" in row and ("projectHash" in row or "messages" in row)
        )

    @staticmethod
    def split(row: Json) -> list[Json]:
        return [row, *as_dicts(as_dict(row.get("$set", row)).get("messages"))]

    def read(self, row: Json) -> Iterator[Event]:
        if row.get("type") in ("user", "gemini"):
            yield from self._message(row)
        elif row.keys().isdisjoint(_IDLE_KEYS) and row.get("type") not in _NOTICES:
            raise UnknownRowError

    def finish(self) -> Iterator[Event]:
        message, self._newest = self._newest, {}
        self._read.add(as_str(message.get("id")))
        if message.get("type") == "user":
            yield from (Said(Role.USER, words) for words in texts_in(message.get("content")))
        elif message.get("type") == "gemini":
            yield _call(message, has_reply=True)
            yield from _reply(message)

    def _message(self, message: Json) -> Iterator[Event]:
        name, call = as_str(message.get("id")), _call(message, has_reply=False)
        if name and name in self._read:
            yield call
            return
        if not name or name != self._newest.get("id"):
            yield from self.finish()
        self._newest = message


def _call(message: Json, *, has_reply: bool) -> Call:
    prompt, read, for_tools, output, thoughts = counts_in(message.get("tokens"), *_COUNTS)
    usage = Usage(uncached=max(0, prompt - read) + for_tools, cache_read=read, output=output + thoughts)
    at = moment(message.get("timestamp"))
    return Call(as_str(message.get("id")), at, as_str(message.get("model")), usage, has_reply=has_reply)


def _reply(message: Json) -> Iterator[Event]:
    yield from (Said(Role.ASSISTANT, words) for words in texts_in(message.get("content")))
    for call in as_dicts(message.get("toolCalls")):
        yield ToolUse(as_str(call.get("id")), as_str(call.get("name")), as_dict(call.get("args")))
        for part in as_dicts(call.get("result")):
            if response := as_dict(as_dict(part.get("functionResponse")).get("response")):
                output = as_str(response.get("output", response.get("error")))
                yield ToolOutput(as_str(call.get("id")), [output], "error" in response)
