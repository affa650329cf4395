"""Rewrite everyday PowerShell as the bash that makes the same calls."""

from __future__ import annotations

import re

_CMDLET = re.compile(r"\b(?:Get|Set|New|Remove|Test|Write|Copy|Move|Invoke|Start)-[A-Z][a-z]|\$env:")
_START = r"(?:^|(?<=[;{}|\n]))[ \t]*"  # of a statement
_TOKEN = re.compile(
    rf"""(?P<string>"(?:`.|[^"`])*"?|'[^']*'?)
    |(?P<comment>(?<!\S)\#.*)
    |(?P<call>{_START}&(?!&))
    |{_START}foreach[ ]*\(\$(?P<item>\w+)[ ]+in\b
    |(?P<keyword>{_START}(?:if|elseif|else|while|try|catch|finally)\b(?!-))
    |{_START}\$(?P<name>\w+)[ ]*=[ ]*(?P<literal>(?=["']))?
    |(?P<group>(?<=[ (])\()
    |(?P<plain>\$\{{\w+\}}|\$env:\w+|`\n|[{{}}\\,;])""",
    re.IGNORECASE | re.VERBOSE,
)
# Any block may run any number of times.
_PLAIN = {"{": "\nwhile test -e .; do :\n", "}": "\ndone\n", ",": " ", ";": "\n", "`\n": " "}


def as_bash(text: str) -> str | None:
    """None unless the text looks like PowerShell. What is not understood is left as it is."""
    return _TOKEN.sub(_rewritten, text) if _CMDLET.search(text) else None


def _rewritten(token: re.Match[str]) -> str:
    if token["string"]:
        return _with_bash_paths(re.sub(r"`(.)", r"\\\1", token[0].replace("\\", "/")))
    if token["plain"]:
        return _PLAIN.get(token[0]) or _with_bash_paths(token[0].replace("\\", "/"))
    if token["item"]:
        return f"\n{token['item']}=$_\n("
    if token["name"]:
        return f" {token['name']}=" + ("" if token["literal"] is not None else "$_\n")
    return "$( " if token["group"] else " "


def _with_bash_paths(text: str) -> str:
    text = re.sub(r"(?i)\$env:te?mp\b", "/tmp", text)
    return re.sub(r"(?i)\$env:(\w+)", lambda found: f"${{{found[1].upper()}}}", text)
