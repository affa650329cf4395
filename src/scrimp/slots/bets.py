"""How a slot's bets name their subjects, so that later traffic can settle them."""

from __future__ import annotations

from scrimp.core.text import label
from scrimp.slots.history import Site, Turn


def cut_subject(site: Site) -> str:
    return site.key.hex()


def stub_subject(site: Site) -> str:
    return f"{site.key.hex()}/stub"


def tool_subject(turn: Turn, tool: str) -> str:
    return f"{turn.key.hex()}/{label(tool)}"
