"""What a turn is expected to cost on another model, the way back included."""

from __future__ import annotations

from scrimp.core.usage import Rates
from scrimp.features.route.situation import RouteInput

# Typical of recorded work; `bench/routing.py` replays the real sizes and pauses.
GROWTH_PER_STEP = 2000  # tokens
_OUTPUT_PER_STEP = 600
_REASONING_REDONE = 1500  # output tokens, where the target cannot read the thread's reasoning
_RETURNS_WHILE_WARM = 0.5  # the chance that another turn follows within the cache's lifetime
_STEPS_TO_LOSE_CACHE = 10  # by then the own model's entry has expired, or is out of the provider's look-back


def expected_saving(situation: RouteInput, steps: int, own: Rates, target: Rates, target_model: str) -> float:
    kept, held = situation.cached_by(situation.own_model), situation.cached_by(target_model)
    saving = _turn_cost(situation, steps, own, kept) - _turn_cost(situation, steps, target, held)
    if any(turn.has_reasoning for turn in situation.earlier or ()):
        saving -= _REASONING_REDONE * target.output
    return saving if situation.is_subagent else saving - _way_back(situation, steps, own, kept)


def _turn_cost(situation: RouteInput, steps: int, rates: Rates, cached: int) -> float:
    later = steps - 1
    written = situation.tokens - cached + later * GROWTH_PER_STEP
    read = cached + later * (situation.tokens + (later - 1) * GROWTH_PER_STEP / 2)
    return (
        written * _write(situation, rates) + read * rates.cache_read + steps * _OUTPUT_PER_STEP * rates.output
    )


def _way_back(situation: RouteInput, steps: int, own: Rates, kept: int) -> float:
    """The own model's next turn must write what it missed, and perhaps what it held."""
    missed = situation.tokens - kept + (steps - 1) * GROWTH_PER_STEP
    lapsed = kept * min(steps / _STEPS_TO_LOSE_CACHE, 1)
    return _RETURNS_WHILE_WARM * (missed + lapsed) * (_write(situation, own) - own.cache_read)


def _write(situation: RouteInput, rates: Rates) -> float:
    return rates.cache_write_long if situation.long_cache else rates.cache_write_short
