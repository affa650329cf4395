"""Send the live checks' requests through a scratch engine, within a limit on their cost."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

import aiohttp
import msgspec

from scrimp.build import build_engine
from scrimp.core.conversation import Conversation
from scrimp.core.exchanges import Exchange
from scrimp.core.features import Feature
from scrimp.core.settings import Settings
from scrimp.core.usage import Rates, Usage
from scrimp.engine.engine import Engine, PreparedRequest
from scrimp.engine.request import Inbound
from scrimp.maintenance.live.target import PATH, Target
from scrimp.providers.dialect import Json, Reply
from scrimp.providers.endpoints import dialect_for_errors, upstream_url
from scrimp.providers.json_spans import Splice, splice
from scrimp.providers.meter import Meter
from scrimp.providers.parser import RequestParser
from scrimp.providers.prices import FEED_FILE
from scrimp.server.proxy.upstream import RouteError, Upstream, request_headers

_ANSWER_SECONDS = 120
_WAIT_SLICE_SECONDS = 5
_BYTES_PER_TOKEN = 2  # the checks' own text has three or more
_OVERHEAD_TOKENS = 600  # what the provider adds to a request that has tools
_ABOUT_THE_BODY = (400, 422)
_CAUSES = {401: "check the key", 403: "check the key", 404: "check the model", 429: "try again later"}

Amend = Callable[[Conversation], list[Splice]]


class StoppedError(Exception):
    """No more can be checked. The text quotes neither the key nor the provider."""


@dataclass(frozen=True)
class Answer:
    """The provider's answer to one request."""

    sent: bytes
    status: int
    body: bytes
    reply: Reply
    exchange: Exchange
    needed_fallback: bool  # it was refused with the engine's changes, and accepted without them

    @property
    def is_ok(self) -> bool:
        return self.status == HTTPStatus.OK

    @property
    def usage(self) -> Usage:
        return self.exchange.usage


def most_cost(size: int, max_tokens: int, rates: Rates, *, is_long: bool = False) -> float:
    """Return the most that a request of `size` bytes can cost, with nothing read from the cache."""
    write = rates.cache_write_long if is_long else rates.cache_write_short
    tokens = size / _BYTES_PER_TOKEN + _OVERHEAD_TOKENS
    return tokens * max(write, rates.uncached) + max_tokens * rates.output


class Session:
    """Holds the key, the clock and the money of one `doctor --live`."""

    def __init__(self, engine: Engine, target: Target, rates: Rates, limit: float) -> None:
        self.target, self.rates, self.prices = target, rates, engine.deps.prices
        self.dialect = dialect_for_errors(PATH, target.headers)
        self.spent = 0.0
        self.answers: list[Answer] = []
        self.on_wait: Callable[[int, int], None] = lambda waited, total: None
        self._engine, self._limit = engine, limit
        self._excess = 1.0  # above one if a request was billed more than we thought possible
        self._began = time.time(), time.monotonic()

    @property
    def now(self) -> float:
        """Seconds since the start. One clock counts the machine's sleep, and one is never set back."""
        return max(time.time() - self._began[0], time.monotonic() - self._began[1])

    def wait(self, since: float, seconds: int) -> None:
        while (left := since + seconds - self.now) > 0:
            self.on_wait(round(seconds - left), seconds)
            time.sleep(min(left, _WAIT_SLICE_SECONDS))

    def ask(self, request: Json, *apply: Feature, betas: str = "", amend: Amend | None = None) -> Answer:
        """Send a request as the proxy would, and again without the engine's new changes if it is refused.

        `amend` changes what the engine has prepared. Any error but a refusal of the body ends the session.
        """
        prepared = self._engine.prepare(
            Inbound(
                dialect=self.dialect,
                path=PATH,
                body=json.dumps(request).encode(),
                run=msgspec.structs.replace(self.target.run, apply=frozenset(apply)),
                at=time.time(),
                headers={**self.target.headers, **({"anthropic-beta": betas} if betas else {})},
            )
        )
        if amend:
            conversation = RequestParser().read(self.dialect, PATH, prepared.outbound.body)
            amended = splice(conversation.body, amend(conversation))
            prepared = replace(prepared, outbound=replace(prepared.outbound, body=amended))
        status, body, most = self._send(prepared)
        if status in _ABOUT_THE_BODY and not amend and (plain := self._engine.fall_back(prepared, status)):
            self.spent -= most
            prepared, (status, body, most) = plain, self._send(plain)
            if status == HTTPStatus.OK:
                self._engine.confirm_fallback(prepared)
        return self._book(prepared, status, body, most)

    def _send(self, prepared: PreparedRequest) -> tuple[int, bytes, float]:
        """Return the reply's status and body, and the most that it can cost, which now counts as spent."""
        body = prepared.outbound.body
        size = len(body) * (2 if self.dialect.search_tool in body else 1)  # a search reads the prompt again
        most = most_cost(size, json.loads(body)["max_tokens"], self.rates, is_long=b'"1h"' in body)
        if self.spent + most * self._excess > self._limit:
            raise StoppedError("the next request could have passed the stated cost")
        self.spent += most
        headers = request_headers(prepared.inbound.headers, prepared.outbound.headers)
        try:
            return *asyncio.run(self._post(headers, body)), most
        except (aiohttp.ClientError, TimeoutError) as error:
            if isinstance(error, aiohttp.ClientConnectorError | RouteError):  # it never left
                self.spent -= most
            raise StoppedError(f"no answer ({type(error).__name__}); check the network") from None

    async def _post(self, headers: Mapping[str, str], body: bytes) -> tuple[int, bytes]:
        upstream, run = Upstream(), self.target.run
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                await upstream.send(run, "POST", upstream_url(run, PATH, headers), headers, body) as answer,
            ):
                return answer.status, await answer.read()
        finally:
            await upstream.close()

    def _book(self, prepared: PreparedRequest, status: int, body: bytes, most: float) -> Answer:
        meter = Meter(self.dialect)
        meter.feed(body)
        reply = meter.close()
        exchange = self._engine.finish(prepared, status, reply)
        if status != HTTPStatus.OK:
            self.spent -= most
            if status not in _ABOUT_THE_BODY:
                raise stopped_by(status)
        elif not reply.is_finished:
            raise StoppedError("a reply was cut short, or was not a model's; check the upstream")
        elif exchange.cost_usd is not None:
            self.spent += exchange.cost_usd - most
            self._excess = max(self._excess, exchange.cost_usd / most if most else 1)
        self.answers.append(Answer(prepared.outbound.body, status, body, reply, exchange, prepared.is_plain))
        return self.answers[-1]


def stopped_by(status: int) -> StoppedError:
    fix = "check the account's credit and the model" if status in _ABOUT_THE_BODY else "try again later"
    return StoppedError(f"the provider answered {status}; {_CAUSES.get(status, fix)}")


@contextmanager
def scratch_engine(home: Path, settings: Settings) -> Iterator[Engine]:
    """Make an engine with the user's prices, but none of their pins, pauses or earlier findings."""
    with TemporaryDirectory(prefix="scrimp-") as folder:
        if (home / FEED_FILE).is_file():
            copy(home / FEED_FILE, folder)
        engine = build_engine(Path(folder), Settings(pricing=settings.pricing))
        try:
            yield engine
        finally:
            engine.close()
