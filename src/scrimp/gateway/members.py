"""The routes for a store's members, and the check of their tokens. A token says whose request it is."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from scrimp.core.references import REF_PATTERN, UnknownReferenceError
from scrimp.core.runs import Run
from scrimp.core.settings import Upstreams
from scrimp.core.text import to_bytes
from scrimp.engine.engine import Engine
from scrimp.gateway import protocol
from scrimp.gateway.budgets import Standing, is_unmetered, standing_of
from scrimp.gateway.policy import Policy
from scrimp.reports.live import closing_line
from scrimp.server.proxy.app import RUN_PREFIX, Proxy
from scrimp.server.proxy.relay import Relay, refusal
from scrimp.store.errors import StoreError
from scrimp.store.team import Member

log = logging.getLogger(__name__)
T = TypeVar("T")

USER = web.RequestKey("user", str)  # these two are for the log and the metrics
REFUSED = web.RequestKey("refused", str)
_MEMBER = web.RequestKey("member", Member)
_STANDING = web.RequestKey("standing", Standing)
_OPEN_TO_ALL = ("/health", "/ready")
_LARGEST_LAUNCH = 64 * 1024
_REMEMBERED_RUNS = 4096
_STORE_SECONDS = 10
_SECONDS_TO_FIND_MEMBERS = 1  # the owner's own requests wait for this
_NO_TOKEN = (
    f"this gateway needs a valid token in {protocol.TOKEN_HEADER}; "
    "its operator makes one with `scrimp team add`"
)
_STORE_AWAY = "the gateway cannot read its store just now; nothing was sent, so try again"
_CANNOT_BOOK = "the gateway cannot write your spend to its store just now; nothing was sent, so try again"
_CANNOT_COUNT = "the gateway cannot count this route against your budget; call the provider directly for it"


class _UnknownRunError(Exception):
    pass


def application(engine: Engine, relay: Relay, proxy: Proxy) -> web.Application:
    """The proxy's routes and the members', or only the members' where the settings require tokens."""
    members = Members(engine, relay, Policy(engine.parts.settings, proxy.default_run), proxy.on_run_ended)
    return (
        members.alone() if engine.parts.settings.gateway.needs_tokens else members.beside(proxy.application())
    )


class Members:
    def __init__(self, engine: Engine, relay: Relay, policy: Policy, on_run_ended: Callable[[str], None]):
        self._engine, self._relay, self._policy, self._on_run_ended = engine, relay, policy, on_run_ended
        self._store = engine.store
        self._run_of = lru_cache(_REMEMBERED_RUNS)(self._stored_run)
        self._has_members = False

    def alone(self) -> web.Application:
        app = web.Application(middlewares=[self._admit], client_max_size=_LARGEST_LAUNCH)
        app.router.add_get("/health", _alive)
        self._add_routes(app)
        app.router.add_route("*", "/{path:.*}", self._to_provider)
        return app

    def beside(self, owners: web.Application) -> web.Application:
        owners.middlewares.append(self._admit_owner_too)
        self._add_routes(owners)
        return owners

    def _add_routes(self, app: web.Application) -> None:
        app.on_response_prepare.append(self._warn)
        app.router.add_post(protocol.RUNS, self._start_run)
        app.router.add_delete(protocol.RUNS + "/{run:[0-9a-f]{16}}", self._end_run)
        app.router.add_get(f"{protocol.ORIGINALS}/{{ref:{REF_PATTERN}}}", self._original)
        app.router.add_route("*", "/scrimp/{rest:.*}", self._unknown)

    @web.middleware
    async def _admit_owner_too(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Once the store has members, only the owner's launches need no token: their ids are secret."""
        if request.path.startswith("/scrimp/") or _is_probe(request):
            return await self._admit(request, handler)
        if protocol.TOKEN_HEADER not in request.headers and (
            RUN_PREFIX.match(request.rel_url.raw_path_qs) or not await self._finds_members()
        ):
            return await handler(request)
        return await self._admit(request, handler if _is_scrape(request) else self._to_provider)

    async def _finds_members(self) -> bool:
        """Revoked ones count, or the last of them would be served again by leaving the token out."""
        if not self._has_members:
            with suppress(StoreError, TimeoutError):  # a store that had none when last asked
                finding = self._relay.in_thread(self._store.team.has_members)
                if await asyncio.wait_for(finding, _SECONDS_TO_FIND_MEMBERS):
                    self._has_members = True
        return self._has_members

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Before any of the body is read."""
        if _is_probe(request):
            return await handler(request)
        token = request.headers.get(protocol.TOKEN_HEADER, "")
        if _is_scrape(request):
            token = token or request.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            if (member := await self._holder(token)) is None:
                return self._refuse_token(request)
            request[_MEMBER], request[USER] = member, member.name
            request[_STANDING] = await self._ask(standing_of, member, self._engine)
            return await handler(request)
        except StoreError as error:
            log.warning("%s", error)
            return self._refuse(request, 503, _STORE_AWAY, "store")

    async def _holder(self, token: str) -> Member | None:
        return await self._ask(self._store.team.holder_of, token) if token else None

    async def _to_provider(self, request: web.Request) -> web.StreamResponse:
        member, target = request[_MEMBER], request.rel_url.raw_path_qs
        standing = request[_STANDING]
        is_budgeted = standing.has_budget and request.method == "POST"
        if is_budgeted and standing.is_spent:
            return self._refuse(request, 402, standing.warning, "budget")
        if is_budgeted and self._engine.recorder.is_failing:  # other workers' spend is then out of sight
            return self._refuse(request, 503, _CANNOT_BOOK, "store")
        run = self._policy.by_hand(member.name)
        if prefix := RUN_PREFIX.match(target):
            try:
                run, target = await self._ask(self._run_of, member.name, prefix[1]), target[prefix.end() :]
            except _UnknownRunError:
                return self._refuse(request, 404, "this launch is unknown; start it again with `scrimp run`")
        call = self._relay.place(request, run, target)
        if is_budgeted and call.dialect is None and is_unmetered(request.path):
            return self._refuse(request, 403, _CANNOT_COUNT, "budget")
        response = await self._relay.handle(call)
        if isinstance(response, web.Response) and response.status == 503:  # ours, and it names the database
            return self._refuse(request, 503, _STORE_AWAY, "store")
        return response

    async def _start_run(self, request: web.Request) -> web.Response:
        member = request[_MEMBER]
        try:
            asked = msgspec.json.decode(await request.read(), type=Run)
        except (msgspec.DecodeError, UnicodeError, web.HTTPRequestEntityTooLarge):
            return self._refuse(
                request, 400, "this launch cannot be read; use the gateway's release of scrimp"
            )
        run = self._policy.granted(member.name, secrets.token_hex(8), asked)
        run = msgspec.structs.replace(run, upstreams=_without_passwords(run.upstreams))
        await self._ask(self._store.runs.add, run)
        return _json(protocol.Started(run, request[_STANDING].warning))

    async def _end_run(self, request: web.Request) -> web.Response:
        user, run_id = request[_MEMBER].name, request.match_info["run"]
        await self._ask(self._engine.recorder.flush)
        if not await self._ask(self._store.runs.end, user, run_id):
            return await self._unknown(request)
        self._on_run_ended(run_id)
        summary = await self._ask(closing_line, self._store, user, run_id)
        return _json(protocol.Ended(summary, request[_STANDING].warning))

    async def _original(self, request: web.Request) -> web.Response:
        ref = request.match_info["ref"]
        try:
            text = await self._ask(self._store.vault.get, request[_MEMBER].name, ref)
        except UnknownReferenceError:
            return self._refuse(
                request, 404, f"you have no original {ref} at this gateway; check the reference"
            )
        headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
        return web.Response(body=to_bytes(text), content_type="application/octet-stream", headers=headers)

    async def _unknown(self, request: web.Request) -> web.Response:
        return self._refuse(request, 404, "the gateway has nothing of yours by that name; check it")

    async def _warn(self, request: web.Request, response: web.StreamResponse) -> None:
        if _STANDING in request and (warning := request[_STANDING].warning):
            response.headers[protocol.WARNING_HEADER] = warning

    def _stored_run(self, user: str, run_id: str) -> Run:
        """Granted afresh, so that a launch made under older settings follows today's."""
        if (stored := self._store.runs.get(user, run_id)) is None:
            raise _UnknownRunError
        return self._policy.granted(user, run_id, stored)

    async def _ask(self, work: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.wait_for(self._relay.in_thread(work, *arguments), _STORE_SECONDS)
        except TimeoutError:
            raise StoreError(f"the store gave no answer in {_STORE_SECONDS} seconds") from None

    def _refuse_token(self, request: web.Request) -> web.Response:
        return self._refuse(request, 401, _NO_TOKEN, "token")

    def _refuse(self, request: web.Request, status: int, message: str, why: str = "") -> web.Response:
        request[REFUSED] = why
        target = RUN_PREFIX.sub("", request.rel_url.raw_path_qs, count=1)
        response = refusal(self._relay.place(request, Run(), target).speaks, status, message)
        response.headers.setdefault("x-should-retry", "false")
        return response


def _is_probe(request: web.Request) -> bool:
    return request.method in ("GET", "HEAD") and request.raw_path in _OPEN_TO_ALL


def _is_scrape(request: web.Request) -> bool:
    return request.method == "GET" and request.raw_path == "/metrics"


async def _alive(request: web.Request) -> web.Response:
    return web.json_response({"service": "scrimp"})


def _json(message: msgspec.Struct) -> web.Response:
    return web.Response(body=msgspec.json.encode(message), content_type="application/json")


def _without_passwords(upstreams: Upstreams) -> Upstreams:
    urls = msgspec.structs.asdict(upstreams)
    return Upstreams(
        **{name: str(URL(url, encoded=True).with_user(None)).rstrip("/") for name, url in urls.items()}
    )
