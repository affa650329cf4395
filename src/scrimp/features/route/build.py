"""Build the router, with the judge that the settings name."""

from __future__ import annotations

from pathlib import Path

from scrimp.core.settings import Settings
from scrimp.features.route.pinned import PinnedRoutes
from scrimp.features.route.router import Router
from scrimp.judge.upstream import Access
from scrimp.learning.active import Models, TierJudge
from scrimp.providers.prices import PriceBook
from scrimp.store.store import Store


def build_router(
    home: Path, settings: Settings, local_only: bool = False, access: Access | None = None
) -> Router:
    judge = TierJudge(Models(home, settings, access), local_only)
    return Router(judge, settings.route, PriceBook(home, settings.pricing).rates)


def build_routes(store: Store, settings: Settings, access: Access | None = None) -> PinnedRoutes:
    router = build_router(store.home, settings, access=access)
    return PinnedRoutes(store.pins, router, build_router(store.home, settings, local_only=True))
