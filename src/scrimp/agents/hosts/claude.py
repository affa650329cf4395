"""Claude Code: hooks and one allow rule in its settings, and the MCP server in its `.claude.json`."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path
from typing import Any

from scrimp.agents.hosts.host import Change, Target, user_folder
from scrimp.agents.hosts.json_file import Table, edited, read_table, update
from scrimp.agents.hosts.skill import skill_changes
from scrimp.agents.their_settings import dig
from scrimp.core.hooks import CLAUDE_EVENTS, CLAUDE_EXPAND_TOOL, SHELL_TOOLS, SUBTASK_TOOLS, EventKind

_OURS = "scrimp/shim/client.py"
_SERVER = "scrimp"
_TIMEOUT_SECONDS = 15  # the shim gives up sooner


class ClaudeCode:
    name = "claude"
    title = "Claude Code"

    def settings_folder(self) -> Path:
        return user_folder("CLAUDE_CONFIG_DIR", ".claude")

    def changes(self, target: Target, is_wanted: bool) -> list[Change]:
        state = user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        server = edited(state, partial(_set_server, target, is_wanted))
        hooks = edited(self._settings_file(target), partial(_set_hooks, target, is_wanted))
        folder = target.project / ".claude" if target.project else self.settings_folder()
        return (server + hooks if is_wanted else hooks + server) + skill_changes(folder, target, is_wanted)

    def obstacle(self, target: Target) -> str:
        for path in (self._settings_file(target), self.settings_folder() / "settings.json"):
            settings = read_table(path)
            if settings.get("disableAllHooks"):
                return f"{path} sets disableAllHooks; remove that"
            denied = dig(settings, "permissions", "deny")
            if isinstance(denied, list) and (CLAUDE_EXPAND_TOOL in denied or f"mcp__{_SERVER}" in denied):
                return f"{path} denies {CLAUDE_EXPAND_TOOL}, so hooks can withhold nothing; remove that rule"
        return ""

    def _settings_file(self, target: Target) -> Path:
        """A project gets the file that is not shared, since ours are paths on this machine."""
        if target.project:
            return _main_repository(target.project) / ".claude/settings.local.json"
        return self.settings_folder() / "settings.json"


def _set_server(target: Target, is_wanted: bool, state: Table) -> None:
    command, *arguments = target.mcp_command
    ours = {"type": "stdio", "command": command, "args": arguments, "alwaysLoad": True}

    def change(servers: Table) -> Table:
        if _SERVER in servers and not _differs_only_in_home(dig(servers, _SERVER, "args"), arguments):
            return servers  # the user's own `scrimp mcp`, perhaps with more tools
        return servers | {_SERVER: ours} if is_wanted else {k: v for k, v in servers.items() if k != _SERVER}

    scope = ["projects", _main_repository(target.project).as_posix()] if target.project else []
    update(state, [*scope, "mcpServers"], {}, change)


def _differs_only_in_home(arguments: object, ours: list[str]) -> bool:
    return isinstance(arguments, list) and arguments[:-1] == ours[:-1]


def _set_hooks(target: Target, is_wanted: bool, settings: Table) -> None:
    commands = target.hook_commands(ClaudeCode.name) if is_wanted else {}
    had_ours = _OURS in str(settings.get("hooks"))
    for kind, name in CLAUDE_EVENTS.items():
        update(
            settings,
            ["hooks", name],
            [],
            partial(_with_only, _group(kind, commands[kind]) if kind in commands else None),
        )
    if is_wanted or had_ours:
        update(settings, ["permissions", "allow"], [], partial(_allowing, is_wanted))


def _allowing(is_wanted: bool, rules: list[Any]) -> list[Any]:
    if is_wanted:
        return rules if CLAUDE_EXPAND_TOOL in rules else [*rules, CLAUDE_EXPAND_TOOL]
    return [rule for rule in rules if rule != CLAUDE_EXPAND_TOOL]


def _group(kind: EventKind, command: list[str]) -> Table:
    # Python exits with 2 if its script is gone, and to Claude Code that status blocks the prompt or the call.
    line = f"{shlex.join(command)} || exit 1"
    only = {"matcher": "|".join(SHELL_TOOLS + SUBTASK_TOOLS)} if kind is EventKind.TOOL_CALL else {}
    return only | {"hooks": [{"type": "command", "command": line, "timeout": _TIMEOUT_SECONDS}]}


def _with_only(ours: Table | None, groups: list[Any]) -> list[Any]:
    """The user's groups, with no hook of ours but `ours`."""
    kept = []
    for group in groups:
        hooks = dig(group, "hooks")
        if group == ours or not isinstance(hooks, list) or _OURS not in str(hooks):
            kept.append(group)
        elif theirs := [hook for hook in hooks if _OURS not in str(hook)]:
            kept.append(group | {"hooks": theirs})
    return kept if ours is None or ours in kept else [*kept, ours]


def _main_repository(project: Path) -> Path:
    """Claude Code files a linked worktree under its main repository."""
    pointer = project / ".git"
    if pointer.is_file():
        main, is_linked, _ = pointer.read_text().removeprefix("gitdir:").strip().partition("/.git/worktrees/")
        project = project / main if is_linked else project
    return project.resolve()
