"""What a shell command prints, as far as its words tell. Nothing is run, and nothing rewritten."""

from __future__ import annotations

import re
from enum import StrEnum
from itertools import dropwhile
from typing import NamedTuple

from scrimp.syntax.shell import Words, commands_of, script_of, unwrapped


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


LOG_FILE = re.compile(r"\.(log|out|output)$")
_SILENT = frozenset({"cd", "echo", "printf", "export", "set", "true", "pwd", "wc", "test", "[", "source"})
_WHOLE_READERS = frozenset({"cat", "nl", "bat", "less", "more", "type", "Get-Content"})
_SLICERS = frozenset({"sed", "head", "tail", "awk"})
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
_LISTERS = frozenset({"ls", "find", "fd", "tree"})
_RUNS_EACH = ("-exec", "-execdir")
_LISTING_FLAGS = frozenset({"--files", "-l", "-rl", "-rln", "--files-with-matches", "--name-only"})


def printed_by(command: str) -> list[Printed]:
    printed: list[Printed] = []
    for written in commands_of(command):
        pipeline = list(map(unwrapped, written))
        if script := script_of(pipeline[0]):
            printed += printed_by(script)
        elif pipeline[0][0] not in _SILENT or len(pipeline) > 1:
            printed.append(_of_pipeline(pipeline))
    return printed


def _of_pipeline(pipeline: list[Words]) -> Printed:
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


def _of_command(words: Words) -> Printed:
    is_for_each_file = False
    while words[0] == "find" and (each := tuple(dropwhile(lambda word: word not in _RUNS_EACH, words))[1:]):
        is_for_each_file, words = True, unwrapped(each)
    printed = _of_program(words)
    return printed._replace(paths=()) if is_for_each_file else printed


def _of_program(words: Words) -> Printed:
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
