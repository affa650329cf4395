"""`recall`: search what an agent's compactions have removed, in its own transcript of one conversation."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from scrimp.core.conversation import Role
from scrimp.core.errors import ScrimpError
from scrimp.core.references import RECALL_CALL, Reference, split_lines
from scrimp.providers.dialect import Json
from scrimp.transcripts.events import LoggedText, Restart, ToolOutput, ToolUse, TranscriptEvent
from scrimp.transcripts.files import READERS, Transcript, TranscriptScan

_SPEAKERS = {Role.USER: "the user", Role.ASSISTANT: "you"}
_MAX_MATCHES, _MAX_LISTED, _LINES_PER_MATCH = 8, 60, 3
_EXCERPT_LENGTH, _MAX_ANSWER_LENGTH = 240, 20_000  # characters
_HOW_TO_READ = "[scrimp: these are excerpts; ask for entry N, or N:A-B for its lines A to B]"


class _Entry(NamedTuple):
    number: int
    source: str
    text: str


def own_transcript(environment: Mapping[str, str], call: Json | None = None, agent: str = "") -> Path:
    """Find the caller's transcript, from an MCP call's `_meta` or else from its shell's variables."""
    readers = (reader for reader in READERS if agent in ("", reader.agent))
    found = [path for reader in readers if (path := reader.own_transcript(environment, call))]
    if len(found) > 1:
        raise ScrimpError("one agent is running inside another; say which one is asking with --agent")
    if not found:
        raise ScrimpError("found no transcript of this conversation; recall works in Claude Code and Codex")
    return found[0]


def recall(transcript: Path, query: str = "", entry: str = "") -> str:
    """Return one entry exactly, or the best matches for `query`, or with neither the user's messages."""
    entries = _removed_entries(transcript)
    if not entries:
        return "Nothing has been summarised away in this conversation."
    if entry:
        return _exact_text(entries, entry)
    if words := list(dict.fromkeys(re.findall(r"\w+", query.lower()))):
        return _search(entries, words, query.strip().lower())
    said = [one for one in entries if one.source == _SPEAKERS[Role.USER]]
    lines = [f"entry {one.number}: {_excerpt(one.text)}" for one in said]
    if (left_out := len(lines) - _MAX_LISTED) > 0:
        lines[_MAX_LISTED // 2 : -_MAX_LISTED // 2] = [f"[… {left_out} more, which a search finds]"]
    return "\n".join([*lines, _HOW_TO_READ])


def _removed_entries(path: Path) -> list[_Entry]:
    """Read what precedes the latest compaction. A transcript only grows, so an entry keeps its number."""
    scan = TranscriptScan(Transcript(path, "", 0), wants_text=True)
    entries: list[_Entry] = []
    calls: dict[str, str] = {}
    removed = 0
    for event in scan.events():
        if isinstance(event, Restart):
            removed = len(entries)
        for source, text in _texts_of(event, calls):
            entries.append(_Entry(len(entries) + 1, source, text))
    if scan.problem:
        raise ScrimpError(f"cannot read this conversation's transcript ({scan.problem})")
    return entries[:removed]


def _texts_of(event: TranscriptEvent, calls: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield an event's source and text. Earlier recalls are left out, or they would match every search."""
    match event:
        case LoggedText(role, text, is_injected=False) if role in _SPEAKERS:
            yield _SPEAKERS[role], text
        case ToolUse(call_id, name, arguments):
            text = "\n".join(
                f"{key}: {value if isinstance(value, str) else json.dumps(value)}"
                for key, value in arguments.items()
            )
            if name != "recall" and not RECALL_CALL.search(f"{name} {text}"):
                calls[call_id] = f"{name} ({_excerpt(text, length=100)})"
                yield f"your call of {name}", text
        case ToolOutput(call_id, texts) if call_id in calls:
            yield f"the result of {calls[call_id]}", "\n".join(texts)


def _search(entries: list[_Entry], words: list[str], phrase: str) -> str:
    """Rank by the rarity of the words that an entry holds. The whole phrase counts as one more word."""
    terms = list(dict.fromkeys([*words, phrase]))
    texts = [one.text.lower() for one in entries]
    counts = {term: sum(term in text for text in texts) for term in terms}
    weights = {term: math.log(1 + len(entries) / count) for term, count in counts.items() if count}

    def score(text: str) -> float:
        lowered = text.lower()
        return sum(weight for term, weight in weights.items() if term in lowered)

    def rank(entry: _Entry) -> tuple[float, bool, int]:
        # A long result holds most words somewhere, so those that share a line count again.
        together = max(map(score, entry.text.split("\n")))
        return score(entry.text) + together, entry.source == _SPEAKERS[Role.USER], entry.number

    matches = sorted((one for one in entries if score(one.text)), key=rank, reverse=True)
    if not matches:
        return f"None of the {len(entries)} entries that were summarised away holds any of these words."
    shown, rarest_first = [], sorted(weights, key=weights.__getitem__, reverse=True)
    for one in matches[:_MAX_MATCHES]:
        lines = list(enumerate(split_lines(one.text), 1))
        best = sorted(lines, key=lambda line: -score(line[1]))[:_LINES_PER_MATCH]
        shown.append(f"entry {one.number}, lines 1-{len(lines)}, from {one.source}")
        shown += (f"  {at}: {_excerpt(line, rarest_first)}" for at, line in sorted(best) if score(line))
    if len(matches) > _MAX_MATCHES:
        shown.append(f"[… {len(matches) - _MAX_MATCHES} weaker matches]")
    return "\n".join([*shown, _HOW_TO_READ])


def _excerpt(text: str, terms: list[str] | None = None, length: int = _EXCERPT_LENGTH) -> str:
    """Put a text on one short line, around the first of `terms` that it holds."""
    text = " ".join(text.split())
    lowered = text.lower()
    found = next((lowered.index(term) for term in terms or () if term in lowered), 0)
    start = max(0, min(found - length // 3, len(text) - length))
    return "…" * (start > 0) + text[start : start + length] + "…" * (start + length < len(text))


def _exact_text(entries: list[_Entry], typed: str) -> str:
    wanted = Reference.parse(typed)
    if not wanted.ref.isdecimal() or not 1 <= int(wanted.ref) <= len(entries):
        raise ScrimpError(f"there is no entry {wanted.ref}; give a number from 1 to {len(entries)}")
    text = wanted.cut(entries[int(wanted.ref) - 1].text)
    # A long answer would bring the next compaction nearer. It ends with a line, so the rest can be named.
    end = text.find("\n", _MAX_ANSWER_LENGTH) + 1
    if end in (0, len(text)):
        return text
    following = (wanted.first or 1) + text.count("\n", 0, end)
    return f"{text[:end]}[scrimp: it goes on; ask for entry {wanted.ref}:{following}-{wanted.last or ''}]"
