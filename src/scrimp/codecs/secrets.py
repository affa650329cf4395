"""Tell whether a tool's result may hold a secret, from its text or from where it came."""

from __future__ import annotations

import re

from scrimp.codecs.intent import Intent
from scrimp.core.conversation import ToolCall, strings_in
from scrimp.core.secrets import holds_secret, is_secret_file
from scrimp.syntax.shell import commands_in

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
_SOUGHT = re.compile(
    r"""\b(?:e?grep|rg)(?: -[a-dh-zA-Z]++\d*+(?:(?<=[ABCm]) \d++)?)*+(?: -e)? """
    r"""(?:'[^'\n]*+'|"[^"\n$`]*+"|\w[\w.\\]*+)|![\w.*/-]++"""
)
_NOT_FILES = ("description", "pattern")  # arguments
_PATH = re.compile(r"[\w.*/\\-]++")
# How searches, diffs and `head` name the file that their next lines come from.
_FILE_SHOWN = re.compile(r"\n(?:(?:\+\+\+|---|==>) (\S++)|([\w./\\-]++)(?::\S|\n(?=\d+[:-])))")


def may_hold_secret(call: ToolCall, intent: Intent, text: str) -> bool:
    commands = (command for script in intent.commands for command in commands_in(script))
    return (
        any(map(_PRINTS_SECRETS.match, commands))
        or any(map(is_secret_file, _files_named(call, text)))
        or holds_secret(text)
    )


def _files_named(call: ToolCall, text: str) -> set[str]:
    """Any word of the call counts, since any tool or inline script may read a file."""
    arguments = {name: value for name, value in call.arguments.items() if name not in _NOT_FILES}
    asked = _PATH.findall(_SOUGHT.sub(" ", _NOT_PRINTED.sub(" ", "\n".join(strings_in(arguments)))))
    return {word.rstrip("\\") for word in asked} | set(map("".join, _FILE_SHOWN.findall(f"\n{text}")))
