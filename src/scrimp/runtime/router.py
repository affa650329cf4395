"""Build the router, with the judge that the settings name."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from scrimp.core.questions import Judge
from scrimp.core.settings.judge import JudgeSettings
from scrimp.core.settings.schema import Settings
from scrimp.engine.routes import PinnedRoutes
from scrimp.pricing.book import PriceBook
from scrimp.routing.router import Router
from scrimp.runtime.models import Models, TierJudge
from scrimp.runtime.remote import prompt_judge
from scrimp.store.store import Store

_JEV_URL, _JEV_KEY = "https://api.typesafe.ai", "TYPESAFE_API_KEY"


def build_router(home: Path, settings: Settings, local_only: bool = False) -> Router:
    remote = None if local_only else remote_judge(settings.judge)
    judge = remote or TierJudge(Models(home, settings), local_only)
    return Router(judge, settings.route, PriceBook(home, settings.pricing).rates)


def build_routes(store: Store, settings: Settings) -> PinnedRoutes:
    home = store.home
    return PinnedRoutes(
        store.pins, build_router(home, settings), build_router(home, settings, local_only=True)
    )


def remote_judge(settings: JudgeSettings) -> Judge | None:
    url = settings.url or (_JEV_URL if os.environ.get(_JEV_KEY, "").strip() else None)
    return prompt_judge(msgspec.structs.replace(settings, url=url)) if url else None
