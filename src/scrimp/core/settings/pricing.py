from __future__ import annotations

from scrimp.core.settings.section import Section


class PricingSettings(Section, frozen=True):
    """The `[pricing]` table."""
