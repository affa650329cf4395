"""Serve the proxy as a gateway, and let open replies finish before it stops."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import AsyncIterator
from functools import partial

from aiohttp import web

from scrimp.core.errors import ScrimpError
from scrimp.engine.engine import Engine
from scrimp.engine.request import PreparedRequest
from scrimp.gateway.members import application
from scrimp.gateway.watch import EXCHANGE, Watch
from scrimp.providers.dialect import Reply
from scrimp.server.listen import serving
from scrimp.server.proxy.app import Proxy
from scrimp.server.proxy.relay import Call, OnAnswer, Relay

log = logging.getLogger(__name__)

_READY_SECONDS = 2
_DRAIN_POLL_SECONDS = 0.05


@contextlib.asynccontextmanager
async def serving_gateway(
    engine: Engine, relay: Relay, proxy: Proxy, listener: socket.socket
) -> AsyncIterator[None]:
    settings, watch = engine.parts.settings, Watch()
    app = application(engine, relay, proxy)
    app.middlewares.insert(0, watch.middleware)
    app.router.add_get("/metrics", watch.metrics)
    app.router.add_get("/ready", partial(_ready, engine, relay, watch))
    relay.on_answer = partial(_keep_exchange, relay.on_answer)
    async with serving(app, listener) as runner:
        yield
        await _drain(runner, watch, settings.gateway.drain_seconds)


async def _ready(engine: Engine, relay: Relay, watch: Watch, request: web.Request) -> web.Response:
    try:
        can_book = await asyncio.wait_for(relay.in_thread(_can_book, engine), _READY_SECONDS)
    except (ScrimpError, TimeoutError):
        can_book = False
    is_ready = can_book and not watch.is_draining
    return web.json_response({"ready": is_ready}, status=200 if is_ready else 503)


def _can_book(engine: Engine) -> bool:
    engine.store.database.ping()
    engine.store.team.check_bookable()
    return (
        not engine.recorder.is_failing or engine.recorder.flush()
    )  # a full disk passes the two checks above


def _keep_exchange(then: OnAnswer, call: Call, prepared: PreparedRequest, reply: Reply) -> None:
    call.request[EXCHANGE] = prepared.exchange
    then(call, prepared, reply)


async def _drain(runner: web.AppRunner, watch: Watch, seconds: float) -> None:
    """aiohttp's own shutdown stops reading, which would strand a request whose body is still arriving."""
    watch.is_draining, deadline = True, time.monotonic() + seconds
    for site in list(runner.sites):
        await site.stop()
    log.info("stopping", extra={"fields": {"open_requests": watch.open_requests}})
    while watch.open_requests and time.monotonic() < deadline:
        await asyncio.sleep(_DRAIN_POLL_SECONDS)
    if watch.open_requests and runner.server:
        log.warning("%d replies are cut off; gateway.drain_seconds sets the wait", watch.open_requests)
        for connection in runner.server.connections:
            connection.force_close()
