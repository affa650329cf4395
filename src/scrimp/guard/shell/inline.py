"""Scripts given to an interpreter in the command itself, read as the shell calls that they amount to.

The reading is lexical: strings are told from code, and the code is searched for calls that act on them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from scrimp.guard.datafiles import Table, load
from scrimp.guard.pattern import Index
from scrimp.guard.shell.call import DECODED, DOWNLOADED, UNKNOWN, Call, Launch, TooComplexError
from scrimp.guard.shell.scope import Scope
from scrimp.guard.shell.words import unescape

_STRING = r'"""[\s\S]*?"""|' r"'''[\s\S]*?'''|" r'"(?:\\.|[^"\\\n])*"|' r"'(?:\\.|[^'\\\n])*'|`[^`]*`"
_QUOTED_COMMAND = r"(?:%x|\bqx)(?:\([^()\n]*\)|\{[^{}\n]*\}|/[^/\n]*/)"
_ALIAS = re.compile(r"\b(rmtree|system|popen|run|call|execSync|unlink) as (\w+)")
_DECODES = re.compile(r"b64decode|fromhex|\batob\b|decode_?(?:base)?64|base64_decode|Buffer\.from")
_SLOT = re.compile("[bfru]{0,2}\ue020(\\d+)\ue021")  # stands for a string in the masked code
_INTERPOLATION = re.compile(r"[$#]?\{[^{}\n]+\}|%s")
_HOME = re.compile(r"(?i)\bhome(dir)?\b")
_TEMPORARY = re.compile(r"(?i)te?mp")
_MAX_SINKS = 200
_MAX_ALIASES = 8


class _Language(Table, frozen=True):
    programs: str
    code_flags: str
    comment: str
    backticks_run: bool = False
    consoles: tuple[str, ...] = ()  # patterns for the commands of frameworks that run code
    code_first: bool = False  # the first operand is the script itself, as with awk


class _Sink(Table, frozen=True):
    code: str
    acts_as: tuple[str, ...]


class _Data(Table, frozen=True):
    language: tuple[_Language, ...]
    sink: tuple[_Sink, ...]


@cache
def _data() -> _Data:
    return load("inline", _Data)


@cache
def _consoles() -> Index[_Language]:
    index = Index[_Language]()
    for language in _data().language:
        for pattern in language.consoles:
            index.add(pattern, language)
    return index


def console_launches(call: Call) -> Iterator[Launch]:
    """What the code given to a framework's console does, in an argument or on its input."""
    if language := next(_consoles().find(call), None):
        for code in (*call.args, call.stdin or ""):
            yield from _Script(code, language).launches()


def is_interpreter(call: Call) -> bool:
    return _language_of(call.program) is not None


def _language_of(program: str) -> _Language | None:
    name = program.rstrip("0123456789.")
    return next((language for language in _data().language if name in language.programs.split()), None)


def inline_launches(call: Call, scope: Scope) -> Iterator[Launch]:
    language = _language_of(call.program)
    assert language is not None
    given = [code for flag in language.code_flags.split() for code in call.values_of(flag)]
    first = next(iter(call.operands), "-")
    script = Call(call.args or ("",), call.cwd)
    if any(_consoles().find(script)):  # the `-c` of `python manage.py shell -c` is not Python's own
        given = []
    if language.code_first:
        given = [word for word in call.operands[:4] if "(" in word]
    if call.args[:1] == ("-m",):
        yield Launch(call.args[1:], call.stdin)
    elif given:
        yield from _Script("\n".join(given), language).launches()
    elif language.code_first:
        return
    elif first == "-" and call.stdin == DOWNLOADED:
        yield Launch(DOWNLOADED)
    elif code := call.stdin if first == "-" else scope.file(first):
        yield from _Script(code, language).launches()
    elif first != "-":
        yield Launch(call.args[call.args.index(first) :], call.stdin)


class _Script:
    def __init__(self, source: str, language: _Language) -> None:
        self._language = language
        self._strings: list[str] = []
        source = source.replace("\ue020", UNKNOWN)  # so that only masking can make a slot
        commands = f"|{_QUOTED_COMMAND}" * language.backticks_run
        self._code = re.sub(f"({_STRING}{commands})|(?<!\\S)(?:{language.comment}).*", self._mask, source)
        aliases = dict.fromkeys(_ALIAS.findall(self._code))
        if len(aliases) > _MAX_ALIASES:
            raise TooComplexError
        for name, alias in aliases:
            self._code = re.sub(rf"(?<![\w.]){alias}(?=\()", name, self._code)

    def launches(self) -> Iterator[Launch]:
        unresolved: set[tuple[str, ...]] = set()
        for sink in _data().sink:
            uses = list(islice(re.finditer(sink.code, self._code), _MAX_SINKS))
            if len(uses) == _MAX_SINKS:
                raise TooComplexError
            for use in uses:
                value = self._argument(use)
                yield _launch(sink.acts_as, value)
                if UNKNOWN in value and sink.acts_as[-1] == "-c":
                    unresolved.add(sink.acts_as)
        # A command was built in a way that we cannot follow, so any string here may be part of it.
        for acts_as in sorted(unresolved):
            yield from (_launch(acts_as, text, guessed=True) for text in self._strings if " " in text)

    def _mask(self, found: re.Match[str]) -> str:
        if not (literal := found[1]):
            return ""
        if literal[0] in "%q":
            literal = f"`{literal[3:-1]}`"
        quote = 3 if literal[:3] in ('"""', "'''") else 1
        self._strings.append(_INTERPOLATION.sub(UNKNOWN, unescape(literal[quote:-quote])))
        slot = f"\ue020{len(self._strings) - 1}\ue021"
        return f" system({slot})" if literal[0] == "`" and self._language.backticks_run else slot

    def _argument(self, use: re.Match[str]) -> str:
        """The first argument of a call, or its receiver. A list of strings is joined as a command."""
        text = use.groupdict().get("receiver") or self._code[use.end() : use.end() + 400].lstrip("( ")
        text = re.sub(r"^(?:(?:args|cmd|command|path)\s*=\s*|glob\W)", "", text)
        if name := re.match(r"(\$?[A-Za-z_]\w*)\s*(?:[,);]|$)", text):
            assigned = re.findall(rf"(?<![\w.]){re.escape(name[1])}\s*=(?!=)\s*([^;\n]*)", self._code)
            text = assigned[0] if len(assigned) == 1 else name[1]
        if listed := re.match(
            rf"(?:{_SLOT.pattern},\s*)?\[[^\]]*|(?:{_SLOT.pattern},\s*)+{_SLOT.pattern}", text
        ):
            items = [self._value(item.strip("[ \n")) for item in listed[0].split(",") if item.strip("[ \n")]
            return " ".join(f"'{item}'" if " " in item and "'" not in item else item for item in items)
        return self._value(re.split(r"[,;\n]", text)[0].strip())

    def _value(self, expression: str) -> str:
        if _DECODES.search(expression):
            return DECODED
        slot = _SLOT.search(expression)
        before = expression[: slot.start()] if slot else expression
        text = self._strings[int(slot[1])] if slot else ""
        if _HOME.search(before) or text == "HOME":
            return "~" if text == "HOME" else f"~/{text}"
        if _TEMPORARY.search(before):
            return "/tmp/XXXXXX"
        if not slot or not re.fullmatch(r"(?:[\w.]*(?:Path|expanduser|resolve|split|join)\()*", before):
            return UNKNOWN
        rest = expression[slot.end() :]
        while joined := re.match(rf"\s*[+.]?\s*{_SLOT.pattern}", rest):
            text, rest = text + self._strings[int(joined[1])], rest[joined.end() :]
        return text + UNKNOWN * bool(re.match(r"\)*\s*[+%/]", rest))


def _launch(acts_as: tuple[str, ...], value: str, guessed: bool = False) -> Launch:
    return Launch((*acts_as, value), guessed=guessed)
