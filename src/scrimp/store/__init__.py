"""Everything that scrimp keeps. The package imports no database code until a store is opened."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrimp.store.store import Store


def open_store(home: Path, url: str | None = None) -> Store:
    """Open the store at `url`, by default a SQLite file in `home`, and migrate it forward."""
    from scrimp.store.store import Store  # `scrimp expand` must start without SQLAlchemy

    store = Store(home, url, is_patient=True)
    store.database.migrate()
    return store


def read_store(home: Path, url: str | None = None) -> Store:
    """Open an existing store, creating no file or folder. It connects on first use.

    A home with no store reads as an empty one. A `url` that names none raises `MissingStoreError`.
    """
    from scrimp.store.store import Store

    return Store(home, url, may_create=False, is_patient=True)


def existing_store(home: Path, url: str | None) -> Store | None:
    """Like `read_store`, but None where the home has no store."""
    from scrimp.store.store import has_store

    return read_store(home, url) if url or has_store(home) else None
