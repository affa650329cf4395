"""What a shell command prints, as far as its words tell. Nothing is run, and nothing rewritten."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import dropwhile
from typing import NamedTuple

from scrimp.codecs.wrappers import innermost, layers, script_of


class Kind(StrEnum):
    READ = "read"
    SEARCH = "search"
    LISTING = "listing"
    DIFF = "diff"
    OUTPUT = "output"  # of any other command
    DATA = "data"  # from any other tool: MCP, the web, an edit's receipt


class Printed(NamedTuple):
    """One pipeline's output."""

    kind: Kind
    paths: tuple[str, ...] = ()
    is_ranged: bool = False  # the caller chose which lines, or how many


MAX_COMMAND_LENGTH = 20_000
LOG_FILE = re.compile(r"\.(log|out|output)$")
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w++)\1([^\n]*+)\n.*?\n[ \t]*+\2(?=\s|$)", re.DOTALL)
_TOKEN = re.compile(
    r"""\d?>&\d|&?\d?>>?|&&|\|\||\|&?|[;\n&()]|(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^\s;|&()>'"\\])++"""
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""")
_SEPARATORS = frozenset({"&&", "||", ";", "\n", "&", "(", ")"})
_KEYWORDS = frozenset({"do", "then", "else", "elif", "if", "while", "until", "!", "{"})
_SILENT = frozenset(
    {
        "cd",
        "echo",
        "printf",
        "export",
        "set",
        "true",
        "pwd",
        "wc",
        "test",
        "[",
        "for",
        "done",
        "fi",
        "}",
        "source",
    }
)
_WHOLE_READERS = frozenset({"cat", "nl", "bat", "less", "more", "type", "Get-Content"})
_SLICERS = frozenset({"sed", "head", "tail", "awk"})
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
_LISTERS = frozenset({"ls", "find", "fd", "tree"})
_RUNS_EACH = ("-exec", "-execdir")
_LISTING_FLAGS = frozenset({"--files", "-l", "-rl", "-rln", "--files-with-matches", "--name-only"})


def printed_by(command: str) -> list[Printed]:
    printed: list[Printed] = []
    for pipeline in pipelines(command):
        if script := script_of(pipeline[0]):
            printed += printed_by(script)
        elif pipeline[0][0] not in _SILENT or len(pipeline) > 1:
            printed.append(_of_pipeline(pipeline))
    return printed


def pipelines(command: str) -> list[list[list[str]]]:
    """Pipelines of commands of words, without wrappers such as `sudo`, `FOO=1` and redirections."""
    return [[_without_folder(innermost(words)) for words in stages] for stages in _as_written(command)]


def commands_in(script: str) -> Iterator[str]:
    """Every command that a script runs: with and without each wrapper, and its program's folder."""
    for words in (layer for stages in _as_written(script) for stage in stages for layer in layers(stage)):
        yield from {" ".join(words), " ".join(_without_folder(words))}
        if inner := script_of(words):
            yield from commands_in(inner)


def _without_folder(words: list[str]) -> list[str]:
    return [words[0].rpartition("/")[2], *words[1:]]


def _as_written(command: str) -> list[list[list[str]]]:
    script = _HEREDOC.sub(r"\3", command[:MAX_COMMAND_LENGTH]).replace("\\\n", " ")
    found: list[list[list[str]]] = [[[]]]
    tokens = iter(_TOKEN.findall(script))
    for token in tokens:
        words = found[-1][-1]
        if token in _SEPARATORS:
            found.append([[]])
        elif token in ("|", "|&"):
            found[-1].append([])
        elif token.endswith(">"):
            next(tokens, None)
        elif ">&" in token[:3] or (not words and (token in _KEYWORDS or re.match(r"\w+=", token))):
            continue
        else:
            words.append(_QUOTED.sub(lambda match: match[match.lastindex or 0], token))
    return [stages for pipeline in found if (stages := [words for words in pipeline if words])]


def _of_pipeline(pipeline: list[list[str]]) -> Printed:
    first, *filters = pipeline
    printed = _of_command(first)
    for program, *_ in filters:
        if printed.kind is Kind.LISTING and program == "cat":  # through `xargs`
            printed = Printed(Kind.READ)
        elif program in _SLICERS:
            printed = printed._replace(is_ranged=True)
        elif program in _SEARCHERS:
            searches_files = printed.kind in (Kind.READ, Kind.LISTING, Kind.DIFF)
            printed = Printed(Kind.SEARCH) if searches_files else printed._replace(is_ranged=True)
        elif program not in _WHOLE_READERS and program not in ("sort", "uniq", "tee", "cut"):
            printed = Printed(Kind.OUTPUT)
    return printed


def _of_command(words: list[str]) -> Printed:
    is_for_each_file = False
    while words[0] == "find" and (each := list(dropwhile(lambda word: word not in _RUNS_EACH, words))[1:]):
        is_for_each_file, words = True, innermost(each)
    printed = _of_program(words)
    return printed._replace(paths=()) if is_for_each_file else printed


def _of_program(words: list[str]) -> Printed:
    program, *arguments = words
    operands = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
    if program in _WHOLE_READERS:
        return Printed(Kind.READ, tuple(operands))
    if program in _SLICERS:
        return Printed(Kind.READ, tuple(operands[program in ("sed", "awk") :]), is_ranged=True)
    if program in _SEARCHERS or (program == "git" and "grep" in operands[:2]):
        if _LISTING_FLAGS.intersection(arguments):
            return Printed(Kind.LISTING)
        is_of_log = len(operands) == 2 and LOG_FILE.search(operands[1])
        return Printed(Kind.OUTPUT if is_of_log else Kind.SEARCH)
    if program in _LISTERS or (program == "git" and "ls-files" in operands[:2]):
        return Printed(Kind.LISTING)
    if program == "git" and "show" in operands[:2] and ":" in operands[-1]:
        return Printed(Kind.READ, (operands[-1].partition(":")[2],))
    if program == "diff" or (program in ("git", "gh") and {"diff", "show"}.intersection(operands[:2])):
        return Printed(Kind.DIFF)
    return Printed(Kind.OUTPUT)
