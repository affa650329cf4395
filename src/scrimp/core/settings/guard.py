from __future__ import annotations

from scrimp.core.settings.section import Section


class GuardSettings(Section, frozen=True):
    """The `[guard]` table."""
