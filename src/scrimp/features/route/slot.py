"""The router in the proxy: from a request to a detour."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from scrimp.core.exchanges import Exchange, Fault, RequestKind
from scrimp.core.features import Feature
from scrimp.core.turns import Turn, read_turns
from scrimp.engine.context import RequestContext
from scrimp.engine.detour import Detour
from scrimp.features.route.pinned import ModelCall, PinnedRoutes
from scrimp.features.route.situation import RouteInput, RouteReason
from scrimp.features.route.standing import is_same
from scrimp.providers import caching
from scrimp.providers.adapt_body import FITTERS, can_fit, fit_body
from scrimp.providers.adaptation import IncompatibleRequestError
from scrimp.providers.anthropic.adaptation import fit_betas
from scrimp.providers.models import Profile, plain_name
from scrimp.store.errors import StoreError

log = logging.getLogger(__name__)

_BETAS = "anthropic-beta"
_SUMMARISE_WITHOUT_TOOLS = ("opencode", "omp", "hermes")  # so such a request of theirs is no turn


@dataclass(frozen=True, kw_only=True)
class _RoutedDetour(Detour):
    call: ModelCall


class RouteSteering:
    def __init__(self, routes: PinnedRoutes) -> None:
        self._routes = routes

    def steer(self, context: RequestContext, exchange: Exchange, headers: Mapping[str, str]) -> Detour | None:
        is_wanted = Feature.ROUTE in context.applied or context.kind is RequestKind.TURN
        if not is_wanted or _is_side_call(context) or exchange.fault is Fault.STORE_UNAVAILABLE:
            return None
        call = self._call(context, exchange)
        if context.run.is_routed_at_launch and len(call.turns) == 1:  # decided and recorded already
            return None
        try:
            model = self._model_for(call, context)
        except StoreError as error:
            log.warning("not routed: %s", error)
            exchange.fault = Fault.STORE_UNAVAILABLE
            return None
        if is_same(model, call.asked):
            return None
        target = self._routes.router.catalogue.profile_of(model)
        return _RoutedDetour(
            model=model,
            rewrite=partial(self._rewrite, call, context.dialect.name, model, target),
            headers={_BETAS: fit_betas(headers[_BETAS], target) or None} if _BETAS in headers else {},
            call=call,
        )

    def refused(self, user: str, exchange: Exchange, detour: Detour, status: int) -> None:
        if isinstance(detour, _RoutedDetour):
            self._routes.give_way(detour.call, RouteReason.TARGET_REFUSED, status)

    def _model_for(self, call: ModelCall, context: RequestContext) -> str:
        preamble = context.conversation.preamble
        if preamble.previous_response and context.kind is RequestKind.CONTINUATION:
            model = self._routes.handed_over(call)
        else:
            model = self._routes.model_for(call)
        if preamble.is_kept and model != call.asked:
            self._routes.hand_over(call, model)
        return model

    def _rewrite(self, call: ModelCall, dialect: str, model: str, target: Profile, body: bytes) -> bytes:
        try:
            return fit_body(body, dialect, model, target)
        except IncompatibleRequestError:  # something has joined the request since the turn opened
            self._routes.give_way(call, RouteReason.DOES_NOT_FIT)
            return body

    def _call(self, context: RequestContext, exchange: Exchange) -> ModelCall:
        conversation, last = context.conversation, context.last
        turns = read_turns(conversation.messages) or [Turn("")]
        situation = RouteInput(
            prompt=turns[-1].prompt,
            own_model=conversation.preamble.model,
            at=context.at,
            is_chosen=bool(context.run.chosen_model),
            earlier=turns[:-1],
            is_subagent=context.client.is_subagent,
            tokens=_tokens(context),
            cached=_cached(context),
            long_cache=caching.asks_for_long(conversation),
            exclude=context.run.exclude_models,
            fits=partial(can_fit, conversation.body, context.dialect.name),
        )
        return ModelCall(
            user=context.run.user,
            exchange=exchange,
            turns=turns,
            situation=situation,
            is_applied=Feature.ROUTE in context.applied,
            cache_expires=last.expires if last else 0,
            ruled_out=_ruled_out(context),
        )


def _is_side_call(context: RequestContext) -> bool:
    tools = context.conversation.preamble.tools
    is_summary = context.client.agent in _SUMMARISE_WITHOUT_TOOLS and not (tools and tools.value)
    return is_summary or context.kind is RequestKind.AUXILIARY


def _ruled_out(context: RequestContext) -> RouteReason | None:
    if context.client.agent == "gemini" or context.dialect.name not in FITTERS:
        return RouteReason.AGENT_ROUTES
    if context.conversation.preamble.is_thread:
        return RouteReason.MESSAGE_THREAD
    return RouteReason.HISTORY_UNSEEN if context.conversation.preamble.previous_response else None


def _tokens(context: RequestContext) -> int:
    """The provider's last count knows of media and reasoning, which our estimate does not."""
    last, estimate = context.last, context.costs.prompt_tokens
    if last is None or context.shared_messages < last.messages:
        return estimate
    return max(
        estimate,
        last.billed_tokens + sum(one.tokens for one in context.conversation.messages[last.messages :]),
    )


def _cached(context: RequestContext) -> dict[str, int]:
    conversation, last = context.conversation, context.last
    if last is None:  # after a restart nothing is known, and a warm cache is the dearer one to leave
        return {plain_name(conversation.preamble.model): _tokens(context)} if conversation.answered else {}
    is_warm = last.is_marked and (context.at <= last.expires or not last.is_lifetime_sure)
    return {
        plain_name(last.model): max(last.billed_tokens, _tokens(context) - _newest_tokens(context))
        if is_warm
        else 0
    }


def _newest_tokens(context: RequestContext) -> int:
    return sum(message.tokens for message in context.conversation.messages[context.shared_messages :])
