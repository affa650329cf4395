"""oh-my-pi and OpenCode load every script in a folder, so no settings file of theirs is edited.

The script only names a client inside this package, which an upgrade then replaces.
"""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from importlib.resources import files
from pathlib import Path

from scrimp.agents.hosts.host import Change, Target, own_file, user_folder
from scrimp.agents.hosts.skill import skill_changes
from scrimp.daemon.lifecycle import SCRIMP_COMMAND

_FIRST_LINE = b"// Written by `scrimp setup`. `scrimp uninstall` removes it.\n"


class _ScriptHost(ABC):
    name: str
    title: str
    project_folder: str
    script: str

    @abstractmethod
    def settings_folder(self) -> Path: ...

    def changes(self, target: Target, is_wanted: bool) -> list[Change]:
        loader = self._loader(target) if is_wanted else None
        return own_file(self._folder(target) / self.script, _FIRST_LINE.strip(), loader)

    def obstacle(self, target: Target) -> str:
        return ""

    def _folder(self, target: Target) -> Path:
        return target.project / self.project_folder if target.project else self.settings_folder()

    def _loader(self, target: Target) -> bytes:
        client = json.dumps(str(files("scrimp.agents.hosts") / "clients" / f"{self.name}.mjs"))
        link = {"home": str(target.home), "scrimp": SCRIMP_COMMAND, "hooks": target.hook_commands(self.name)}
        lines = (
            f"import {{ connect }} from {client};\n\nexport default connect({json.dumps(link, indent=2)});\n"
        )
        return _FIRST_LINE + lines.encode()


class OhMyPi(_ScriptHost):
    name = "omp"
    title = "oh-my-pi"
    project_folder = ".omp"
    script = "extensions/scrimp.js"

    def settings_folder(self) -> Path:
        if profile := os.environ.get("OMP_PROFILE"):
            return Path.home() / ".omp/profiles" / profile / "agent"
        return user_folder("PI_CODING_AGENT_DIR", ".omp/agent")

    def changes(self, target: Target, is_wanted: bool) -> list[Change]:
        return super().changes(target, is_wanted) + skill_changes(self._folder(target), target, is_wanted)


class OpenCode(_ScriptHost):
    name = "opencode"
    title = "OpenCode"
    project_folder = ".opencode"
    script = "plugins/scrimp.js"

    def settings_folder(self) -> Path:
        return user_folder("XDG_CONFIG_HOME", ".config") / "opencode"
