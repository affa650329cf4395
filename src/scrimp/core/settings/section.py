from __future__ import annotations

from typing import ClassVar

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of the settings file."""

    # Lists that a project file may add to. Only those that make scrimp do less or guard more belong
    # here: a cloned repository must not redirect a key, spend money or weaken the guard.
    project_may_extend: ClassVar[frozenset[str]] = frozenset()
