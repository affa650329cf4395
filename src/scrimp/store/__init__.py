"""Everything that scrimp keeps. The package imports no database code until a store is opened."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrimp.store.store import Store


def open_store(home: Path, url: str | None = None) -> Store:
    """Open the store at `url`, by default a SQLite file in `home`, and migrate it forward."""
    from scrimp.store.store import Store  # `scrimp expand` must start without SQLAlchemy

    store = Store(home, url)
    store.database.migrate()
    return store
