"""The fallback for calls that no rule covers: most tools say so when they destroy something."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from scrimp.gates.guard.datafiles import load
from scrimp.gates.guard.shell.call import Call
from scrimp.gates.guard.verdict import DOUBT, Basis, Verdict

_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_DEPTH = 6  # `gcloud alpha compute networks subnets delete` is about as deep as subcommands go


@cache
def _words() -> dict[str, frozenset[str]]:
    return {kind: frozenset(text.split()) for kind, text in load("wording", dict[str, str]).items()}


def judge_wording(call: Call) -> Verdict | None:
    name = _parts(call.program)
    if not _words()["reads"].isdisjoint(name):
        return None
    strong = _words()["destroys"] - _words()["mild"]
    verb = next((part for part in name if part in strong), None) or _verb_in_subcommand(call)
    if not verb:
        return None
    reason = f"looks destructive: it says '{verb}', and no rule knows better"
    return Verdict(DOUBT, f"wording.{verb}", reason, Basis.WORDING)


def possible_commands(call: Call) -> Iterator[Call]:
    """An unknown program may be a wrapper, so each of its first operands may start a command."""
    starts = [at for at, word in enumerate(call.words) if at and call.words[at - 1] == "--"]
    starts += [at for at, word in enumerate(call.words[: _DEPTH + 1]) if word in _words()["wrapped"] and at]
    return (replace(call, words=call.words[at:], guessed=True) for at in starts[:_DEPTH])


def sounds_destructive(text: str) -> bool:
    return not (_words()["destroys"] | _words()["wrapped"]).isdisjoint(re.findall(r"[a-z]+", text.lower()))


def _verb_in_subcommand(call: Call) -> str | None:
    words = _words()
    seen: set[str] = set()
    for operand, may_be_value in call.positions[:_DEPTH]:
        if not _SUBCOMMAND.fullmatch(operand):
            continue
        parts = _parts(operand)
        if not may_be_value and not words["reads"].isdisjoint((parts[0], parts[-1] * (":" in operand))):
            return None
        seen.update(parts)
        if verb := _destructive(parts, call):
            return None if verb in words["mild"] and seen & words["disposable"] else verb
    for flag in call.flags:
        name, _, value = flag.partition("=")
        if name.lstrip("-") in words["flags"] and value not in ("false", "0"):
            return name.lstrip("-")
    return None


def _destructive(parts: list[str], call: Call) -> str | None:
    words = _words()
    if verb := next((part for part in parts if part in words["destroys"]), None):
        return verb
    if verb := next((part for part in parts if part in words["destroys_state"]), None):
        context = {part for word in call.words[:12] if " " not in word for part in _parts(word)}
        return verb if context & words["state"] else None
    return None


def _parts(word: str) -> list[str]:
    return [part.lower() for part in _PART.findall(word)]
