"""One typed schema, filled from flags, then variables, the project file, the user file and defaults."""

from scrimp.core.settings.load import load_settings
from scrimp.core.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
