"""Put an engine together from the settings and the plugins."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from scrimp.codecs import folds
from scrimp.core.errors import ScrimpError
from scrimp.core.examples import CODEC, COMPACT
from scrimp.core.features import Feature, Recovery, parse_features
from scrimp.core.plugins import collect
from scrimp.core.runs import Run
from scrimp.core.settings import RouteSettings, Settings
from scrimp.daemon import files
from scrimp.engine.engine import Engine, EngineDeps
from scrimp.engine.slot import Slot
from scrimp.features.cache import CacheSlot
from scrimp.features.codec.runner import Codecs
from scrimp.features.codec.slot import CodecSlot
from scrimp.features.compact.slot import CompactSlot
from scrimp.features.context import ContextSlot, LikelyFiles
from scrimp.features.effort import EffortSlot, forecast_turn
from scrimp.features.keepalive.slot import LifetimeSlot
from scrimp.features.relevance import Judged, Rules
from scrimp.features.route.build import build_routes
from scrimp.features.route.slot import RouteSteering
from scrimp.judge.upstream import Access
from scrimp.learning.active import Current, CurrentGate, Models, TierJudge
from scrimp.learning.watching import Watcher
from scrimp.providers import dialects
from scrimp.providers.dialect import Dialect
from scrimp.providers.prices import PriceBook
from scrimp.store.store import Store

log = logging.getLogger(__name__)

_MAX_CACHED_SETTINGS = 16


def build_engine(home: Path, settings: Settings, store: Store | None = None) -> Engine:
    """The store is opened on first use, so an engine can start while its database is away."""
    builder = _PartsBuilder(home, store or Store(home, settings.store))
    return Engine(builder.build(settings, Access(settings.trusted_network)))


class _PartsBuilder:
    """Builds an engine's parts for each set of settings, around those that all launches share."""

    def __init__(self, home: Path, store: Store) -> None:
        self._home, self._store = home, store
        self._codecs = Codecs(folds.in_order(collect("register_codecs", folds)))
        self._likely_files, self._lifetimes = LikelyFiles(home), LifetimeSlot()
        self._built: dict[bytes, EngineDeps] = {}

    def build(self, settings: Settings, access: Access) -> EngineDeps:
        routes = build_routes(self._store, settings, access)
        return EngineDeps(
            store=self._store,
            settings=settings,
            prices=PriceBook(self._home, settings.pricing),
            profile_of=routes.router.catalogue.profile_of,
            steering=RouteSteering(routes),
            codecs=self._codecs,
            slots=self._slots(settings, access),
            likely_files=self._likely_files,
            is_paused=files.pause_file(self._home).exists,
            for_launch=self._for_launch,
        )

    def _for_launch(self, run: Run) -> EngineDeps:
        settings = run.settings or Settings()
        key = msgspec.json.encode([settings, run.environment, run.connection], order="deterministic")
        if (parts := self._built.get(key)) is None:
            access = Access(settings.trusted_network, run.environment, run.connection)
            try:
                parts = self.build(settings, access)
            except ScrimpError as error:  # a mistake in `[route]` must not stop the launch's requests
                log.warning("a launch is not routed: %s", error)
                plain = msgspec.structs.replace(settings, route=RouteSettings())
                parts = replace(self.build(plain, access), steering=None)
            if len(self._built) >= _MAX_CACHED_SETTINGS:
                self._built.clear()
            self._built[key] = parts
        return parts

    def _slots(self, settings: Settings, access: Access) -> list[Slot]:
        """What the gate, `context` and `effort` add after a turn is in this order, which can never change."""
        models, store = Models(self._home, settings, access), self._store
        return [
            Watcher(store.feedback),
            Current(Feature.CODEC, lambda: CodecSlot(self._codecs, models.risk(CODEC))),
            CurrentGate(models, store.tool_uses, _judged(self._home, settings, access)),
            ContextSlot(),
            EffortSlot(partial(forecast_turn, TierJudge(models, local_only=True))),
            self._lifetimes,  # before any slot that sets a mark
            Current(Feature.COMPACT, lambda: CompactSlot(models.risk(COMPACT), Rules())),
            CacheSlot(),
        ]


def _judged(home: Path, settings: Settings, access: Access) -> Judged | None:
    if not settings.tool_gate.judge:
        return None
    from scrimp.judge.client import JudgeClient

    return Judged(JudgeClient(home, settings.judge, settings.judge.timeout_ms / 1000, access))


def all_dialects() -> list[Dialect]:
    return collect("register_dialects", dialects)


def default_run(home: Path, settings: Settings) -> Run:
    """For clients that were pointed at the proxy by hand."""
    return Run(
        apply=parse_features(settings.apply or ()),
        recovery=settings.recovery or Recovery.NONE,
        expand_options=files.home_option(home),
        holdout=settings.holdout,
        store_bodies=settings.store_bodies,
        upstreams=settings.upstreams,
        codec=settings.codec,
    )
