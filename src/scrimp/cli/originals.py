"""Where `expand` and `mcp` find an original."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from scrimp.core.references import UnknownReferenceError
from scrimp.core.runs import LOCAL_USER
from scrimp.store import read_store
from scrimp.store.vault import Vault


def find_original(
    home: Path, ref: str, store: str | None = None, gateway: str | None = None, user: str | None = None
) -> str:
    """The home's plain files come first: they need no network, and no time to start."""
    user = user or LOCAL_USER
    try:
        return Vault(home).get(user, ref)
    except UnknownReferenceError:
        from scrimp.core.settings import load_settings

        settings = load_settings(home, {"store": store, "gateway.url": gateway})
        if settings.gateway.url and not store and user == LOCAL_USER:
            from scrimp.gateway.client import Gateway

            return Gateway(settings.gateway, settings.trusted_network).original(ref)
        if not settings.store:
            raise
    with closing(read_store(home, settings.store)) as opened:
        opened.database.migrate()  # a mistyped store is named as that
        return opened.vault.get(user, ref)
