"""Tell what the user typed from what the agent wrapped around it, which may quote the repository."""

from __future__ import annotations

import re
from collections.abc import Iterable

LONGEST_PROMPT = 4000

_WRITTEN_BY_AGENT = re.compile(
    r"\s*(<[a-z][\w -]*>|\[(Request interrupted|[Ii]mage)|# AGENTS\.md instructions"
    r"|Base directory for this skill|Called the \w+ tool|This session is being continued|Stop hook feedback"
    r"|Approved command prefix|USER: |# Diffs:|# Fix any errors below|I ran this command:)"
)
_REMINDER = re.compile(r"<system-reminder>.*?(</system-reminder>|\Z)", re.DOTALL)
_SLASH_COMMAND = "<command-message>"  # the next text is the command's file
_CODEX_REQUEST = "## My request for Codex:"  # open files and selections come before it
_AIDER_RULES = re.compile(
    r"\n\n(# \*SEARCH/REPLACE block\* Rules|# File editing rules|To suggest changes to a file)"
)


def typed_words(texts: Iterable[str]) -> str:
    typed, is_expansion = [], False
    for text in texts:
        words = _REMINDER.sub("", text)
        if not is_expansion and not _WRITTEN_BY_AGENT.match(words):
            typed.append(_AIDER_RULES.split(words.rpartition(_CODEX_REQUEST)[2], maxsplit=1)[0])
        is_expansion = words.lstrip().startswith(_SLASH_COMMAND)
    return "\n".join(typed).strip()


def abridged(prompt: str) -> str:
    """A request stands before or after what the user pasted, so a long prompt keeps both ends."""
    half = LONGEST_PROMPT // 2
    return prompt if len(prompt) <= LONGEST_PROMPT else f"{prompt[:half]}\n{prompt[-half + 1 :]}"
