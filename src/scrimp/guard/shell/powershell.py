"""Rewrite everyday PowerShell as the bash that makes the same calls."""

from __future__ import annotations

import re

from tree_sitter import Node

from scrimp.syntax.shell import parse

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


def parse_bash_or_powershell(script: str) -> Node:
    """Parse as bash, or else as PowerShell where the script looks like it and that gives no errors."""
    root = parse(script)
    if root.has_error and _CMDLET.search(script):
        other = parse(_TOKEN.sub(_rewritten, script))
        return root if other.has_error else other
    return root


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
