"""The agents that can be launched, built in or from plugins."""

from __future__ import annotations

from scrimp.agents import launchers
from scrimp.agents.agent import Agent
from scrimp.core.errors import ScrimpError
from scrimp.core.plugins import collect

_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini", "oh-my-pi": "omp"}


def known_agents() -> dict[str, Agent]:
    return {agent.name: agent for agent in collect("register_agents", launchers)}


def agent_named(name: str, *others: str) -> Agent:
    """`others` are further names that the caller accepts, for the error."""
    agents = known_agents()
    if agent := agents.get(_ALIASES.get(name, name)):
        return agent
    raise ScrimpError(f"unknown agent {name!r}; choose from {', '.join([*agents, *others])}")
