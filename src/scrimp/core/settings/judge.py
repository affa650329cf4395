from __future__ import annotations

from scrimp.core.settings.section import Section


class JudgeSettings(Section, frozen=True):
    """The `[judge]` table."""
