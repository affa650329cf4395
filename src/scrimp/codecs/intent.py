"""What a tool call is for, whichever agent made it: a read, a search, an edit, a command, or a secret."""

import json
import re
import shlex
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

from scrimp.core.conversation import ToolCall, strings_in
from scrimp.core.secrets import holds_secret, is_secret_file
from scrimp.syntax.shell import MAX_SCRIPT_CHARS, Words, commands_in, commands_of, script_of, unwrapped

_NAMESPACE = re.compile(r".*(?:__|[./:])", re.DOTALL)

_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "file", "filename")
_LINE_KEYS = ("start_line", "end_line", "startLine", "endLine")
_RANGE_KEYS = (*_LINE_KEYS, "offset", "limit", "view_range", "sel", "pages")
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

_LOG_FILE = re.compile(r"\.(log|out|output)$")
_QUIET_PROGRAMS = frozenset(
    {"cd", "echo", "printf", "export", "set", "true", "pwd", "wc", "test", "[", "source"}
)
_READ_PROGRAMS = frozenset({"cat", "nl", "bat", "less", "more", "type", "Get-Content", "gc"})
_SLICE_PROGRAMS = frozenset({"sed", "head", "tail", "awk", "Select-Object", "select"})
_SCRIPT_PROGRAMS = re.compile(r"python[\d.]*|node|bun|deno|ruby|perl|php")
_INLINE_SCRIPT_FLAGS = frozenset({"-", "-c", "-e", "-p", "-r", "--eval", "eval"})
_HELP = frozenset({"--help", "-h", "help", "-help", "man", "info"})
_SEARCH_PROGRAMS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "Select-String", "findstr"})
_LIST_PROGRAMS = frozenset({"ls", "find", "fd", "tree"})
_FIND_EXEC = ("-exec", "-execdir")
_LISTING_FLAGS = frozenset({"--files", "-l", "-rl", "-rln", "--files-with-matches", "--name-only"})

_PRINTS_SECRETS = re.compile(
    r"printenv\b|(env|export|declare|typeset)( -\S+)*$|set$|(?i:(Get-ChildItem|gci|dir|ls) env:)"
    r"|gh auth token|gcloud (auth .*print-|secrets versions access)|az keyvault secret show"
    r"|aws (secretsmanager get-|ssm get-parameter|configure export-credentials|sts (assume-role|get-session))"
    r"|kubectl .*\bsecrets?\b|vault (kv get|read)|op (read|item get)|doppler secrets|heroku config"
    r"|sops (-d|--decrypt|decrypt)|docker[ -]compose config"
)
# These load a file or pass over it, and do not print it.
_NOT_PRINTED = re.compile(r"(?:\bsource|(?:^|[;&\n]) ?\.|--env-file|--exclude|\[ -[ef])[ =]\S+")
# What a search looks for, such as `event.key`, and the globs that it leaves out, are not files that it reads.
_SEARCH_PATTERN = re.compile(
    r"""\b(?:e?grep|rg)(?: -[a-dh-zA-Z]++\d*+(?:(?<=[ABCm]) \d++)?)*+(?: -e)? """
    r"""(?:'[^'\n]*+'|"[^"\n$`]*+"|\w[\w.\\]*+)|![\w.*/-]++"""
)
_NOT_FILE_ARGUMENTS = ("description", "pattern")
_PATH_WORD = re.compile(r"[\w.*/\\-]++")
# How searches, diffs and `head` name the file that their next lines come from.
_FILE_SHOWN = re.compile(r"\n(?:(?:\+\+\+|---|==>) (\S++)|([\w./\\-]++)(?::\S|\n(?=\d+[:-])))")


class ToolNames:
    """A set of agents' tools, known by their whole names. A word inside another tool's name means nothing.

    Names are matched without case, underscores, hyphens or a namespace such as `mcp__github__`.
    Some agents join a server's name to its tool's with one underscore. `after_server` lists the names
    that are distinct enough to be known after such a prefix too.
    """

    def __init__(self, names: str, after_server: str = "(?!)") -> None:
        self._whole = re.compile(f"{names}|{after_server}".replace("_", ""))
        self._after_server = re.compile(f"_(?:{after_server})$")

    def __contains__(self, name: str) -> bool:
        own = name[prefix.end() if (prefix := _NAMESPACE.match(name)) else 0 :].lower()
        joined = own.replace("_", "").replace("-", "")
        return bool(self._whole.fullmatch(joined) or self._after_server.search(own))


READERS = ToolNames("read|view|open|cat", "(read|view|open|cat)_(text_|multiple_)?files?")
SEARCHERS = ToolNames(
    "(ast|rip)?grep|search_file_content", "grep_search|search_(files?|code)|codebase_search"
)
LISTERS = ToolNames("glob|ls|find", "list_(dir|directory|directory_with_sizes|files)")
EDITORS = ToolNames(
    "(multi|notebook|ast)?edit|write|replace|patch|insert|search_replace|write_to_file|replace_in_file"
    "|str_replace(_editor|_based_edit_tool)?|text_editor",
    "(edit|write|create)_file|apply_patch",
)
SHELLS = ToolNames(
    "bash|(local|power)?shell|exec(ute)?|terminal|(run_)?shell_command|(exec|execute|run)_command"
    "|execute_bash|run_terminal_(cmd|command)|run_in_terminal"
)
SHELL_POLLS = ToolNames("write_stdin|(bash|shell)_output|kill_(bash|shell)|wait")
INSTRUCTING = ToolNames(
    "skill(_view|_manage)?|skills_list|slash_command|workflow|(save_)?memory|codebase_investigator"
    "|(sub|spawn_|wait_|resume_|close_|interrupt_|invoke_|delegate_to_)?agent|(new_|delegate_|followup_)?task"
    "|ask(_user)?(_question)?|ask_followup_question|question|clarify|request_user_input(_async)?"
    "|update_plan|(enter|exit)_plan_mode|plan_(enter|exit)|todo(_read|_write)?|write_todos"
    "|tool_search|submit(_result)?|hub|send_(user_)?message|send_message_to_user_async",
    "(activate|use|load|get|read)_skill",
)


class Kind(StrEnum):
    """The kind of text that a call returns."""

    READ = "read"
    SEARCH = "search"
    LISTING = "listing"
    DIFF = "diff"
    OUTPUT = "output"  # of any other command
    DATA = "data"  # from any other tool: MCP, the web, an edit's receipt


class Printed(NamedTuple):
    """What one tool, or one pipeline of a script, prints."""

    kind: Kind
    paths: tuple[str, ...] = ()
    is_ranged: bool = False  # the caller chose which lines, or how many
    is_composed: bool = False  # it is help, or the caller wrote the script or the filter that prints it


_KIND_OF_TOOL = {SEARCHERS: Kind.SEARCH, LISTERS: Kind.LISTING, SHELLS: Kind.OUTPUT, SHELL_POLLS: Kind.OUTPUT}


@dataclass(frozen=True)
class Intent:
    """What a tool call asked for, and so what its result holds."""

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
    def is_narrowed(self) -> bool:
        """Whether the model has already chosen what it wants to see, so that it wants all of it."""
        return any(part.is_ranged or part.is_composed for part in self.printed)

    @property
    def carries_instructions(self) -> bool:
        """Whether the model must follow the result, not skim it: a skill, a sub-agent's report, an answer."""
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
    script = given if isinstance(given := arguments.get("input"), str) else ""
    patched = tuple(found for text in call.strings for found in _PATCHED_FILE.findall(text))
    if name in EDITORS:
        return Intent(tools, edited_paths=(path,) if path else patched)
    commands = _scripts_in(call, script)
    tools += tuple(_SCRIPTED_TOOL.findall(script))
    if commands:
        printed = [_as_log(part) for command in commands for part in _printed_by(command)]
        return Intent(tools, commands, tuple(printed) or (Printed(Kind.OUTPUT),), patched)
    kind = next((kind for names, kind in _KIND_OF_TOOL.items() if tools[-1] in names), Kind.DATA)
    return Intent(tools, (), (Printed(kind),), patched)


def _as_log(printed: Printed) -> Printed:
    """A saved log is a command's output, however it is read."""
    if printed.kind is Kind.READ and not printed.is_ranged and any(map(_LOG_FILE.search, printed.paths)):
        return printed._replace(kind=Kind.OUTPUT)
    return printed


def _scripts_in(call: ToolCall, script: str) -> tuple[str, ...]:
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


# Shell commands


def _printed_by(command: str) -> list[Printed]:
    """What each pipeline of a script prints, as far as its words tell."""
    printed: list[Printed] = []
    for written in commands_of(command):
        pipeline = list(map(unwrapped, written))
        if script := script_of(pipeline[0]):
            printed += _printed_by(script)
        elif pipeline[0][0] not in _QUIET_PROGRAMS or len(pipeline) > 1:
            printed.append(_of_pipeline(pipeline))
    return printed


def _of_pipeline(pipeline: list[Words]) -> Printed:
    first, *filters = pipeline
    printed = _of_command(first)
    for program, *_ in filters:
        if printed.kind is Kind.LISTING and program == "cat":  # through `xargs`
            printed = Printed(Kind.READ)
        elif program in _SLICE_PROGRAMS:
            printed = printed._replace(is_ranged=True)
        elif program in _SEARCH_PROGRAMS:
            searches_files = printed.kind in (Kind.READ, Kind.LISTING, Kind.DIFF)
            printed = Printed(Kind.SEARCH) if searches_files else printed._replace(is_ranged=True)
        elif program not in _READ_PROGRAMS and program not in ("sort", "uniq", "tee", "cut"):
            printed = Printed(Kind.OUTPUT, is_composed=True)
    return printed


def _of_command(words: Words) -> Printed:
    is_for_each_file = False
    while words[0] == "find" and (each := tuple(dropwhile(lambda word: word not in _FIND_EXEC, words))[1:]):
        is_for_each_file, words = True, unwrapped(each)
    printed = _of_program(words)
    return printed._replace(paths=()) if is_for_each_file else printed


def _of_program(words: Words) -> Printed:
    program, *arguments = words
    operands = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
    if program in _READ_PROGRAMS:
        is_ranged = not {"-TotalCount", "-Head", "-First", "-Tail"}.isdisjoint(arguments)  # PowerShell
        return Printed(Kind.READ, tuple(operands), is_ranged)
    if program in _SLICE_PROGRAMS:
        return Printed(Kind.READ, tuple(operands[program in ("sed", "awk") :]), is_ranged=True)
    if program in _SEARCH_PROGRAMS or (program == "git" and "grep" in operands[:2]):
        if _LISTING_FLAGS.intersection(arguments):
            return Printed(Kind.LISTING)
        is_of_log = len(operands) == 2 and _LOG_FILE.search(operands[1])
        return Printed(Kind.OUTPUT, is_ranged=True) if is_of_log else Printed(Kind.SEARCH)
    if program in _LIST_PROGRAMS or (program == "git" and "ls-files" in operands[:2]):
        return Printed(Kind.LISTING)
    if program == "git" and "show" in operands[:2] and ":" in operands[-1]:
        return Printed(Kind.READ, (operands[-1].partition(":")[2],))
    if program == "diff" or (program in ("git", "gh") and {"diff", "show"}.intersection(operands[:2])):
        return Printed(Kind.DIFF)
    is_own_script = _SCRIPT_PROGRAMS.fullmatch(program) and _INLINE_SCRIPT_FLAGS.issuperset(arguments[:1])
    is_filter = program in ("jq", "yq") or "--jq" in arguments
    return Printed(Kind.OUTPUT, is_composed=bool(is_own_script or is_filter or _HELP.intersection(words)))


# Secrets


def may_hold_secret(call: ToolCall, intent: Intent, text: str) -> bool:
    """Whether a result may hold a secret, going by its text, its command and the files that it names."""
    commands = (command for script in intent.commands for command in commands_in(script))
    return (
        any(map(_PRINTS_SECRETS.match, commands))
        or any(map(is_secret_file, _files_named(call, text)))
        or holds_secret(text)
    )


def _files_named(call: ToolCall, text: str) -> set[str]:
    """The files that a result may come from. Any word of the call counts, as any script may read one."""
    arguments = {name: value for name, value in call.arguments.items() if name not in _NOT_FILE_ARGUMENTS}
    asked = _PATH_WORD.findall(
        _SEARCH_PATTERN.sub(" ", _NOT_PRINTED.sub(" ", "\n".join(strings_in(arguments))))
    )
    return {word.rstrip("\\") for word in asked} | set(map("".join, _FILE_SHOWN.findall(f"\n{text}")))
