"""The fallback for calls that no rule covers: most tools say so when they destroy something."""

import re
from collections.abc import Iterator
from functools import cache

from scrimp.guard.patterns import load
from scrimp.guard.shell.call import NestedCommand, ShellCall
from scrimp.guard.verdict import SUSPECT_SCORE, Verdict, VerdictBasis
from scrimp.syntax.shell import is_flag

# `apps:destroy`, `vm.destroy` and `/delete` are subcommands; `delete.py` is a file.
_SUBCOMMAND = re.compile(r"/?[A-Za-z][\w:-]*(?:\.[A-Za-z_-]{5,})*")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SQL = re.compile(r"(?i)(?:^|;)\s*(?:drop (?:table|database|schema|keyspace)|truncate table|delete from)\s")
_WIPING_CODE = re.compile(
    r"(?i)\._?(?:drop_?(?:database|collection|table|all)|(?:delete|destroy|flush)_?all)\("
)
_MAX_SUBCOMMANDS = 6  # `gcloud alpha compute networks subnets delete` is about as deep as subcommands go
_WORDS_READ = 16
_NEEDS_CONTEXT = {"destroys_state": "state", "disrupts": "live", "writes": "force", "formats": "media"}


@cache
def _words(kind: str) -> frozenset[str]:
    return frozenset(_lists()[kind].split())


@cache
def _lists() -> dict[str, str]:
    return load("wording", dict[str, str])


@cache
def _fused() -> re.Pattern[str]:
    """`deletefile` and `ldapdelete`, but not `deleted`, `destroying` or `undelete`."""
    verbs = "|".join(sorted(_words("fuses")))
    return re.compile(f"({verbs})(?!ing|ers)[a-z]{{3,}}|(?!un|no)[a-z]{{2,}}({verbs})")


def judge_wording(call: ShellCall) -> Verdict | None:
    """A warning if the call's name, subcommand or flags hold a destructive verb."""
    subcommand = _subcommand(call)
    if _only_reads(call, subcommand):
        return None
    if verb := _verb_in_name(call) or _verb_in_subcommand(call, subcommand) or _verb_in_flags(call):
        reason = f"looks destructive: it says '{verb}', and no rule knows better"
        return Verdict(SUSPECT_SCORE, f"wording.{verb}", reason, VerdictBasis.WORDING)
    return None


def guess_nested_commands(call: ShellCall) -> Iterator[NestedCommand]:
    """What an unknown program might run, if it is a wrapper or a database client."""
    if _only_reads(call, _subcommand(call)):
        return
    wrapped = _words("wrapped")
    for at, word in enumerate(call.args[:_WORDS_READ]):
        before = call.words[at]
        if _names_something(before):
            continue
        text = re.sub(r"^--[\w-]+=", "", word)
        if before == "--" or word in wrapped:
            yield NestedCommand(call.args[at:], call.stdin, guessed=True)
        elif " " in text and text.partition(" ")[0] in wrapped:
            yield NestedCommand(text, guessed=True)
        elif _SQL.search(text):
            yield NestedCommand(("<sql>", text), guessed=True)
        elif _WIPING_CODE.search(text):
            yield NestedCommand(("<wipe>",), guessed=True)
    if call.stdin and _SQL.match(call.stdin.lstrip()):
        yield NestedCommand(("<sql>",), call.stdin, guessed=True)


def sounds_destructive(text: str) -> bool:
    return not (_words("destroys") | _words("wrapped")).isdisjoint(re.findall(r"[a-z]+", text.lower()))


def _subcommand(call: ShellCall) -> list[list[str]]:
    """The parts of each leading word that could name an action."""
    words = [
        word
        for before, word in zip(call.words, call.args[: 2 * _WORDS_READ], strict=False)
        if _SUBCOMMAND.fullmatch(word) and not _names_something(before)
    ]
    return [_parts(word) for word in words[:_MAX_SUBCOMMANDS]]


def _names_something(word: str) -> bool:
    """Whether `word` is a flag whose value is a name or a message."""
    return is_flag(word) and "=" not in word and word.rpartition("-")[2] in _words("naming_flags")


def _only_reads(call: ShellCall, subcommand: list[list[str]]) -> bool:
    """Whether a harmless verb comes before any other, so that what follows is only its object."""
    name = _parts(call.program)
    if len(name) > 1 and not _words("reads").isdisjoint(name):
        return True
    for at, parts in enumerate(subcommand):
        if parts[0] in _words("reads") or (
            len(parts) > 1 and parts[-1] in _words("reads") and not _verb(parts)
        ):
            return True
        if _verb(parts):
            return False
        # `search delete` looks for a word, but `search index delete` deletes an index.
        if not at and parts[0] in _words("reads_or_names") and (len(subcommand) < 3 or _verb(subcommand[1])):
            return True
    return False


def _verb(parts: list[str]) -> str | None:
    for part in parts:
        if part in _words("destroys"):
            return part
        if found := _fused().fullmatch(part):
            return found[1] or found[2]
    return None


def _verb_in_name(call: ShellCall) -> str | None:
    parts = _parts(call.program)
    if (verb := _verb(parts)) and verb not in _words("mild"):
        return verb
    return _verb_in_context(parts, set(parts))


def _verb_in_subcommand(call: ShellCall, subcommand: list[list[str]]) -> str | None:
    context = {part for word in call.words[:_WORDS_READ] if " " not in word for part in _parts(word)}
    seen: set[str] = set()
    for at, parts in enumerate(subcommand):
        seen.update(parts)
        if verb := _verb(parts) or _verb_in_context(parts, context):
            is_mild = verb in _words("mild") or verb not in _words("destroys")
            acted_on = seen.union(*subcommand[at + 1 : at + 2])
            return None if is_mild and acted_on & _words("disposable") else verb
    return None


def _verb_in_context(parts: list[str], context: set[str]) -> str | None:
    for verbs, objects in _NEEDS_CONTEXT.items():
        verb = next((part for part in parts if part in _words(verbs)), None)
        if verb and context & _words(objects):
            return verb
    return None


def _verb_in_flags(call: ShellCall) -> str | None:
    for flag in call.flags:
        name, _, value = flag.lstrip("-").lower().partition("=")
        if name in _words("flags") and value not in ("false", "0"):
            return name
        strong = _words("destroys") - _words("mild")
        if (verb := name.partition("-")[0]) in strong and not _words("state").isdisjoint(_parts(name)):
            return verb
        if name in _words("action_flags") and value in strong:
            return value
    return None


def _parts(word: str) -> list[str]:
    return [part.lower() for part in _PART.findall(word)]
