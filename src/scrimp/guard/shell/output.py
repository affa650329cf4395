"""What a call would print, where its words alone tell."""

from __future__ import annotations

import base64
import posixpath
import re
from collections.abc import Callable

from scrimp.guard.pattern import has_any
from scrimp.guard.shell.call import DECODED, DOWNLOADED, MAX_TEXT, TEMPORARY, UNKNOWN, Call
from scrimp.guard.shell.find import found_paths
from scrimp.guard.shell.scope import Scope
from scrimp.guard.shell.words import unescape

_FORMAT = re.compile(r"%[-\d.]*[sbdq]")


def output_of(call: Call, scope: Scope) -> str:
    printer = _PRINTERS.get(call.program)
    return printer(call, scope) if printer else UNKNOWN


def _echo(call: Call, _: Scope) -> str:
    if call.args and re.fullmatch("-[neE]+", call.args[0]):
        return unescape(" ".join(call.args[1:])) + "\n"
    return " ".join(call.args) + "\n"


def _printf(call: Call, _: Scope) -> str:
    template, *values = [word for word in call.args if word != "--"] or [""]
    if len(template) * len(values) > MAX_TEXT:
        return UNKNOWN
    values.reverse()
    text = ""
    while True:
        before = len(values)
        text += _FORMAT.sub(lambda _: values.pop() if values else "", unescape(template))
        if len(values) in (0, before):
            return text


def _cat(call: Call, scope: Scope) -> str:
    piped = call.stdin or UNKNOWN
    names = call.operands or ["-"]
    return "".join(piped if name == "-" else scope.file_or_unknown(name) for name in names)


def _base64(call: Call, _: Scope) -> str:
    if not has_any(call, ("-d", "-D", "--decode")):
        return UNKNOWN
    try:
        return base64.b64decode(call.stdin or UNKNOWN).decode()
    except ValueError:
        return DECODED


def _mktemp(call: Call, _: Scope) -> str:
    return next((word for word in call.operands if "/" in word and UNKNOWN not in word), TEMPORARY)


def _git(call: Call, scope: Scope) -> str:
    return scope.context.project if call.args == ("rev-parse", "--show-toplevel") else UNKNOWN


def _docker(call: Call, _: Scope) -> str:
    lists_all = has_any(call, ("-q", "--quiet")) and not has_any(call, ("-f", "--filter"))
    return "*" if lists_all else UNKNOWN


def _ls(call: Call, _: Scope) -> str:
    return "\n".join(name if "*" in name else f"{name}/*" for name in call.operands or ["."])


def _filter(call: Call, _: Scope) -> str:
    """Some of the lines that came in: no longer everything in a folder."""
    return re.sub(r"(?m)/\*$", f"/**/{UNKNOWN}", call.stdin or UNKNOWN) if call.stdin != "*" else UNKNOWN


_PRINTERS: dict[str, Callable[[Call, Scope], str]] = {
    "echo": _echo,
    "printf": _printf,
    "cat": _cat,
    "base64": _base64,
    "mktemp": _mktemp,
    "git": _git,
    "ls": _ls,
    "docker": _docker,
    "ps": lambda call, _: "*" if has_any(call, ("-e", "-A", "ax")) and has_any(call, ("-o",)) else UNKNOWN,
    "pwd": lambda _, scope: scope.cwd + "\n",
    "find": lambda call, _: "\n".join(found_paths(call)),
    "rev": lambda call, _: (call.stdin or UNKNOWN).strip()[::-1],
    "dirname": lambda call, _: posixpath.dirname("".join(call.operands[:1])) or UNKNOWN,
    **dict.fromkeys((":", "true"), lambda *_: ""),
    **dict.fromkeys(("grep", "head", "tail"), _filter),
    **dict.fromkeys(("tee", "sort", "uniq", "envsubst"), lambda call, _: call.stdin or UNKNOWN),
    **dict.fromkeys(("which", "realpath", "readlink"), lambda call, _: "".join(call.operands[-1:])),
    **dict.fromkeys(
        ("curl", "wget", "fetch", "http", "nc", "ncat", "iwr", "irm", "invoke-webrequest"),
        lambda *_: DOWNLOADED,
    ),
    **dict.fromkeys(("xxd", "base32", "openssl", "gunzip", "zcat", "tr", "history"), lambda *_: DECODED),
}
