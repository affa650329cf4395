"""The token that tells the judge's owner from other users of the machine, who cannot read its file."""

from __future__ import annotations

import secrets
from pathlib import Path

from scrimp.core.home import write_private


def create_token(folder: Path) -> None:
    """An existing token stays, since the owner's clients may hold it."""
    if not read_token(folder):
        write_private(folder / "token", secrets.token_hex(24).encode())


def read_token(folder: Path) -> str:
    """Empty if there is none."""
    try:
        return (folder / "token").read_text().strip()
    except (OSError, ValueError):
        return ""
