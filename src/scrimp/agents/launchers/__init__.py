"""The built-in agents."""

from scrimp.agents.launchers.aider import Aider
from scrimp.agents.launchers.claude import ClaudeCode
from scrimp.agents.launchers.codex import Codex
from scrimp.agents.launchers.gemini import GeminiCli
from scrimp.agents.launchers.hermes import Hermes
from scrimp.agents.launchers.omp import OhMyPi
from scrimp.agents.launchers.opencode import OpenCode
from scrimp.core.plugins import Add, hookimpl


@hookimpl
def register_agents(add: Add) -> None:
    for agent in (ClaudeCode(), Codex(), GeminiCli(), OpenCode(), OhMyPi(), Aider(), Hermes()):
        add(agent)
