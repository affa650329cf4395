"""Put a hook's command before the guard. The daemon and the standalone check share this."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from scrimp.core.hooks import SHELL_TOOLS, Event, Reply
from scrimp.core.settings import GuardSettings
from scrimp.guard import Guard, Level, Place, Verdict
from scrimp.guard.disk import place_at
from scrimp.guard.shell.call import resolve
from scrimp.guard.verdict import unreadable

guard_of = lru_cache(16)(Guard)


def verdict_on(event: Event, settings: GuardSettings) -> Verdict | None:
    """None for a call that runs no command."""
    command = event.arguments.get("command")
    if event.tool and (event.tool not in SHELL_TOOLS or (event.tool == "Monitor" and command is None)):
        return None
    if not isinstance(command, str):
        return unreadable("event", "the call holds no command that can be read")
    return guard_of(settings).check(command, _place_of(event))


def reply_to(verdict: Verdict | None) -> Reply:
    if verdict is None or verdict.level is Level.ALLOW:
        return Reply()
    why = f"{verdict.reason} [{verdict.rule}]"
    if verdict.level is Level.WARN:
        return Reply(ask=f"scrimp's guard: {why}")
    return Reply(block=f"scrimp's guard blocked this: {why}. If it is meant, ask the user to run it.")


def _place_of(event: Event) -> Place:
    """oh-my-pi's and OpenCode's shell tools may name a folder, which the project then does not vouch for."""
    # Claude Code runs a command as `eval COMMAND && ...`, where `set -e` has no effect.
    place = replace(place_at(Path(event.folder).resolve()), ignores_errexit=event.host == "claude")
    if not (named := event.arguments.get("cwd") or event.arguments.get("workdir")):
        return place
    cwd = resolve(str(named), place.cwd.as_posix(), place.user_home.as_posix())
    return replace(place, cwd=Path(cwd), linked_worktree=False)
