"""What a tool call asked for, whichever agent made it and whatever the tool is called."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass
from functools import cached_property

from scrimp.codecs.commands import LOG_FILE, Kind, Printed, printed_by
from scrimp.codecs.tool_names import EDITORS, INSTRUCTING, LISTERS, READERS, SEARCHERS, SHELL_POLLS, SHELLS
from scrimp.core.conversation import ToolCall
from scrimp.syntax.shell import MAX_SCRIPT_CHARS

_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "file", "filename")
_RANGE_KEYS = (
    "offset",
    "limit",
    "start_line",
    "end_line",
    "startLine",
    "endLine",
    "view_range",
    "sel",
    "pages",
)
_RANGE_IN_PATH = re.compile(r":L?\d[\d,+L-]*$")  # oh-my-pi: `rates.py:301-400`
_INSTRUCTING_FILE = re.compile(
    r"(^|[/\\])((SKILL|AGENTS?|CLAUDE|GEMINI|MEMORY|CONVENTIONS)(\.local)?\.md|\.\w*rules)$"
    r"|[/\\.](skills|commands|prompts|rules|agents|instructions)[/\\].*\.mdc?$|^skill://",
    re.IGNORECASE,
)
_SCRIPTED_COMMAND = re.compile(
    r"""\b(?:cmd|command)["']?\s*:\s*("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)""", re.DOTALL
)
_SCRIPTED_TOOL = re.compile(r"\btools\.(\w+)\(")
_PATCHED_FILE = re.compile(r"\*\*\* (?:Update|Add) File: ([^\n\\]+)")


@dataclass(frozen=True)
class Intent:
    tools: tuple[str, ...] = ()  # more than one where a script calls them (Codex's code mode)
    commands: tuple[str, ...] = ()
    printed: tuple[Printed, ...] = (Printed(Kind.DATA),)
    edited_paths: tuple[str, ...] = ()

    @cached_property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(part.kind for part in self.printed)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(path for part in self.printed for path in part.paths)

    @property
    def is_ranged(self) -> bool:
        return any(part.is_ranged for part in self.printed)

    @property
    def carries_instructions(self) -> bool:
        """Skills, sub-agents' reports, the user's answers: a model must follow them, not skim them."""
        return any(tool in INSTRUCTING for tool in self.tools) or any(
            _INSTRUCTING_FILE.search(path) for path in self.paths
        )


def intent_of(call: ToolCall) -> Intent:
    name, arguments = call.name, call.arguments
    path = next((arguments[key] for key in _PATH_KEYS if isinstance(arguments.get(key), str)), "")
    tools: tuple[str, ...] = (call.name,)
    if path and (name in READERS or arguments.get("command") == "view"):
        is_ranged = any(arguments.get(key) for key in _RANGE_KEYS) or bool(_RANGE_IN_PATH.search(path))
        return Intent(tools, (), (_as_log(Printed(Kind.READ, (_RANGE_IN_PATH.sub("", path),), is_ranged)),))
    script = arguments.get("input") if isinstance(arguments.get("input"), str) else ""
    patched = tuple(found for text in call.strings for found in _PATCHED_FILE.findall(text))
    if name in EDITORS:
        return Intent(tools, edited_paths=(path,) if path else patched)
    commands = _commands_in(call, script or "")
    tools += tuple(_SCRIPTED_TOOL.findall(script or ""))
    if commands:
        printed = [_as_log(part) for command in commands for part in printed_by(command)]
        return Intent(tools, commands, tuple(printed) or (Printed(Kind.OUTPUT),), patched)
    kinds = (
        (SEARCHERS, Kind.SEARCH),
        (LISTERS, Kind.LISTING),
        (SHELLS, Kind.OUTPUT),
        (SHELL_POLLS, Kind.OUTPUT),
    )
    kind = next((kind for names, kind in kinds if tools[-1] in names), Kind.DATA)
    return Intent(tools, (), (Printed(kind),), patched)


def _as_log(printed: Printed) -> Printed:
    """A saved log is a command's output, however it is read."""
    if printed.kind is Kind.READ and not printed.is_ranged and any(map(LOG_FILE.search, printed.paths)):
        return printed._replace(kind=Kind.OUTPUT)
    return printed


def _commands_in(call: ToolCall, script: str) -> tuple[str, ...]:
    match call.arguments.get("command", call.arguments.get("cmd", call.arguments.get("commands"))):
        case str(command):
            return (command,)
        case list(words) if all(isinstance(word, str) for word in words):
            return tuple(words) if "commands" in call.arguments else (shlex.join(words),)
    return tuple(map(_from_javascript, _SCRIPTED_COMMAND.findall(script[: 5 * MAX_SCRIPT_CHARS])))


def _from_javascript(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], literal[1:-1])
