"""What a gateway's operator relies on: metrics, a log line for each request, /ready and a graceful stop.

None of them shows a request's content.
"""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess
from prometheus_client.exposition import CONTENT_TYPE_LATEST

from scrimp.core.errors import ScrimpError
from scrimp.core.exchanges import Exchange
from scrimp.engine.engine import Engine, PreparedRequest
from scrimp.gateway.members import REFUSED, USER
from scrimp.providers.dialect import Reply
from scrimp.server.listen import serving
from scrimp.server.proxy.relay import Call, OnAnswer, Relay

log = logging.getLogger(__name__)

EXCHANGE = web.RequestKey("exchange", Exchange)

_PROBES = ("/health", "/ready", "/metrics")
_CLIENT_LEFT = 499
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_READY_SECONDS = 2
_DRAIN_POLL_SECONDS = 0.05


class Monitor:
    """Counts and logs requests.

    No label holds a user or a model: the first is private, and a client can make up any number of both.
    """

    def __init__(self, has_workers: bool) -> None:
        self._has_workers = has_workers
        self.open_requests = 0
        self.is_draining = False
        own = self._registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"scrimp_{name}", meaning, labels, registry=own)

        self._requests = counter("requests", "Requests answered, probes aside.", "status")
        self._refusals = counter("refusals", "Requests that the gateway turned away.", "reason")
        self._faults = counter("faults", "Requests relayed with no new edit, or not at all.", "fault")
        self._tokens = counter("tokens", "Tokens billed, keep-alives aside.", "kind")
        self._cost = counter("cost_usd", "Dollars billed at known prices, keep-alives aside.")
        self._saved = counter("estimated_saved_usd", "The sum of the requests' estimated savings.")
        self._lost = counter("estimated_lost_usd", "The sum of their estimated losses, recoveries included.")
        self._open = Gauge(
            "scrimp_open_requests", "Being answered.", registry=own, multiprocess_mode="livesum"
        )
        self._engine = Histogram("scrimp_engine_seconds", "Time to decide.", buckets=_BUCKETS, registry=own)

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.raw_path in _PROBES and request.method in ("GET", "HEAD"):
            return await handler(request)
        started, status = time.monotonic(), 500
        self._note_open(1)
        try:
            response = await handler(request)
            status = response.status
            if self.is_draining:
                response.force_close()
            return response
        except web.HTTPException as error:
            status = error.status
            raise
        except asyncio.CancelledError:
            status = _CLIENT_LEFT
            raise
        finally:
            self._note_open(-1)
            self._record(request, status, time.monotonic() - started)

    async def metrics(self, request: web.Request) -> web.Response:
        registry = self._registry
        if self._has_workers:  # the sums of all workers, whichever one is asked
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return web.Response(body=generate_latest(registry), headers={"content-type": CONTENT_TYPE_LATEST})

    def _note_open(self, change: int) -> None:
        self.open_requests += change
        self._open.set(self.open_requests)

    def _record(self, request: web.Request, status: int, seconds: float) -> None:
        # Neither the path nor the query: either can hold a key.
        fields: dict[str, object] = {
            "method": request.method,
            "status": status,
            "ms": round(1000 * seconds, 1),
        }
        self._requests.labels(status).inc()
        if user := request.get(USER):
            fields["user"] = user
        if reason := request.get(REFUSED):
            fields["refused"] = reason
            self._refusals.labels(reason).inc()
        if exchange := request.get(EXCHANGE):
            fields |= {
                name: getattr(exchange, name) for name in ("id", "thread", "model", "fault", "cost_usd")
            }
            self._count(exchange)
        log.info("request", extra={"fields": fields})

    def _count(self, exchange: Exchange) -> None:
        self._engine.observe(exchange.engine_ms / 1000)
        self._cost.inc(exchange.cost_usd or 0)
        net = sum(exchange.saved_usd.values()) - exchange.recovery_usd
        (self._saved if net > 0 else self._lost).inc(abs(net))
        for kind, tokens in asdict(exchange.usage).items():
            self._tokens.labels(kind).inc(tokens)
        if exchange.fault:
            self._faults.labels(exchange.fault.value).inc()


@contextlib.asynccontextmanager
async def serving_gateway(
    app: web.Application, engine: Engine, relay: Relay, listener: socket.socket
) -> AsyncIterator[None]:
    """Serve `app` with metrics and /ready. When the block ends, let open replies finish."""
    settings = engine.deps.settings.gateway
    monitor = Monitor(has_workers=settings.workers > 1)
    app.middlewares.insert(0, monitor.middleware)
    app.router.add_get("/metrics", monitor.metrics)
    app.router.add_get("/ready", partial(_ready, engine, relay, monitor))
    relay.on_answer = partial(_keep_exchange, relay.on_answer)
    async with serving(app, listener) as runner:
        yield
        await _drain(runner, monitor, settings.drain_seconds)


async def _ready(engine: Engine, relay: Relay, monitor: Monitor, request: web.Request) -> web.Response:
    try:
        can_book = await asyncio.wait_for(relay.in_thread(_can_book, engine), _READY_SECONDS)
    except (ScrimpError, TimeoutError):
        can_book = False
    is_ready = can_book and not monitor.is_draining
    return web.json_response({"ready": is_ready}, status=200 if is_ready else 503)


def _can_book(engine: Engine) -> bool:
    engine.store.database.ping()
    engine.store.team.check_bookable()
    # A full disk passes the two checks above.
    return not engine.recorder.is_failing or engine.recorder.flush()


def _keep_exchange(then: OnAnswer, call: Call, prepared: PreparedRequest, reply: Reply) -> None:
    call.request[EXCHANGE] = prepared.exchange
    then(call, prepared, reply)


async def _drain(runner: web.AppRunner, monitor: Monitor, seconds: float) -> None:
    """Wait for open requests. aiohttp's own shutdown would strand one whose body is still arriving."""
    monitor.is_draining, deadline = True, time.monotonic() + seconds
    for site in list(runner.sites):
        await site.stop()
    log.info("stopping", extra={"fields": {"open_requests": monitor.open_requests}})
    while monitor.open_requests and time.monotonic() < deadline:
        await asyncio.sleep(_DRAIN_POLL_SECONDS)
    if monitor.open_requests and runner.server:
        log.warning("%d replies are cut off; gateway.drain_seconds sets the wait", monitor.open_requests)
        for connection in runner.server.connections:
            connection.force_close()
