"""The proxy's routes: its own few, and everything else to a provider."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable

import msgspec
from aiohttp import web
from yarl import URL

from scrimp import __version__
from scrimp.core.runs import Run
from scrimp.engine.engine import Engine
from scrimp.server.origin import refuse_foreign
from scrimp.server.proxy.relay import Relay, refusal
from scrimp.store.errors import StoreError

RUN_PREFIX = re.compile(r"/run/([\w-]{1,64})(?=[/?]|$)", re.ASCII)
_REMEMBERED_RUNS = 1000


class Proxy:
    def __init__(self, engine: Engine, relay: Relay, default_run: Run) -> None:
        self._engine, self._relay, self.default_run = engine, relay, default_run
        self._runs: dict[str, Run] = {}
        self._open_requests, self._last_used = 0, time.monotonic()
        self.on_run_ended: Callable[[str], None] = lambda run: None

    def application(self) -> web.Application:
        app = web.Application(middlewares=[refuse_foreign])
        app.router.add_get("/health", self._health)
        app.router.add_get("/run/{run}/health", self._health)
        app.router.add_delete("/run/{run}", self._end_run)
        app.router.add_route("*", "/{path:.*}", self._to_provider)
        return app

    @property
    def idle_seconds(self) -> float:
        return 0 if self._open_requests else time.monotonic() - self._last_used

    def note_use(self) -> None:
        self._last_used = time.monotonic()

    async def _health(self, request: web.Request) -> web.Response:
        if "run" in request.match_info:  # a launcher says that its agent is still there
            self._last_used = time.monotonic()
        run = self.default_run
        return web.json_response(
            {
                "service": "scrimp",
                "pid": os.getpid(),
                "version": __version__,
                "home": str(self._engine.store.home),
                "apply": sorted(run.apply),
                "recovery": run.recovery,
                "upstreams": {
                    provider: str(URL(url, encoded=True).with_user(None))
                    for provider, url in msgspec.structs.asdict(run.upstreams).items()
                },
                "paused": self._engine.parts.is_paused(),
                "codecs_switched_off": self._engine.parts.codecs.switched_off,
            }
        )

    async def _end_run(self, request: web.Request) -> web.Response:
        """The agent has exited. Its books are complete when this returns."""
        self.on_run_ended(request.match_info["run"])
        await self._relay.in_thread(self._engine.recorder.flush)
        return web.Response(status=204)

    async def _to_provider(self, request: web.Request) -> web.StreamResponse:
        self._open_requests += 1
        try:
            target = request.rel_url.raw_path_qs
            prefix = RUN_PREFIX.match(target)
            if prefix is None:
                return await self._relay.handle(self._relay.place(request, self.default_run, target))
            return await self._for_run(request, prefix[1], target[prefix.end() :])
        finally:
            self._open_requests -= 1
            self._last_used = time.monotonic()

    async def _for_run(self, request: web.Request, run_id: str, target: str) -> web.StreamResponse:
        """A run names its own upstream, so without the run there is nowhere safe to send its key."""
        status, problem = 404, "this launch is unknown; start the agent again with `scrimp run`"
        run = self._runs.get(run_id)
        if run is None:
            try:
                run = await self._relay.in_thread(self._engine.store.runs.get, self.default_run.user, run_id)
            except StoreError as error:
                status, problem = 503, str(error)
        if run is None:
            return refusal(self._relay.place(request, self.default_run, target).speaks, status, problem)
        if len(self._runs) >= _REMEMBERED_RUNS:
            self._runs.clear()
        self._runs[run_id] = run
        return await self._relay.handle(self._relay.place(request, run, target))
