"""Put an engine together from the settings and the plugins."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from scrimp.codecs import folds
from scrimp.core.examples import CODEC, COMPACT
from scrimp.core.features import Feature, Recovery, parse_features
from scrimp.core.runs import Run
from scrimp.core.settings.schema import Settings
from scrimp.engine.engine import Engine, Parts
from scrimp.engine.steering import RouteSteering
from scrimp.learning.watching import Watcher
from scrimp.pricing.book import PriceBook
from scrimp.runtime import state
from scrimp.runtime.likely_files import LikelyFiles
from scrimp.runtime.models import Current, CurrentGate, Models, TierJudge
from scrimp.runtime.plugins import collect
from scrimp.runtime.router import build_routes
from scrimp.runtime.turn_size import forecast_turn
from scrimp.slots.cache.lifetime import LifetimeSlot
from scrimp.slots.cache.marks import CacheSlot
from scrimp.slots.codec.runner import Codecs
from scrimp.slots.codec.slot import CodecSlot
from scrimp.slots.compact.slot import CompactSlot
from scrimp.slots.context import ContextSlot
from scrimp.slots.effort import EffortSlot
from scrimp.slots.relevance import Judged, Rules
from scrimp.slots.slot import Slot
from scrimp.store.store import Store
from scrimp.wire import dialects
from scrimp.wire.dialect import Dialect


def build_engine(home: Path, settings: Settings, store: Store | None = None) -> Engine:
    """The store is opened on first use, so an engine can start while its database is away."""
    codecs = Codecs(folds.in_order(collect("register_codecs", folds)))
    store = store or Store(home, settings.store)
    routes = build_routes(store, settings)
    parts = Parts(
        store=store,
        settings=settings,
        prices=PriceBook(home, settings.pricing),
        profile_of=routes.router.catalogue.profile_of,
        steering=RouteSteering(routes),
        codecs=codecs,
        slots=_slots(codecs, store, settings),
        likely_files=LikelyFiles(home),
        is_paused=state.pause_file(home).exists,
    )
    return Engine(parts)


def _slots(codecs: Codecs, store: Store, settings: Settings) -> list[Slot]:
    """What the gate, `context` and `effort` add after a turn stands in this order, so it can never change."""
    models = Models(store.home, settings)
    return [
        Watcher(store.feedback),
        Current(Feature.CODEC, lambda: CodecSlot(codecs, models.risk(CODEC))),
        CurrentGate(models, store.tool_uses, _judged(store.home, settings)),
        ContextSlot(),
        EffortSlot(partial(forecast_turn, TierJudge(models, local_only=True))),
        LifetimeSlot(),  # before any slot that sets a mark
        Current(Feature.COMPACT, lambda: CompactSlot(models.risk(COMPACT), Rules())),
        CacheSlot(),
    ]


def _judged(home: Path, settings: Settings) -> Judged | None:
    if not settings.tool_gate.judge:
        return None
    from scrimp.runtime.judge import JudgeClient

    return Judged(JudgeClient(home, settings.judge, seconds=settings.judge.timeout_ms / 1000))


def all_dialects() -> list[Dialect]:
    return collect("register_dialects", dialects)


def default_run(home: Path, settings: Settings) -> Run:
    """For clients that were pointed at the proxy by hand."""
    return Run(
        apply=parse_features(settings.apply or ()),
        recovery=settings.recovery or Recovery.NONE,
        expand_options=state.home_option(home),
        holdout=settings.holdout,
        store_bodies=settings.store_bodies,
        upstreams=settings.upstreams,
        codec=settings.codec,
    )
