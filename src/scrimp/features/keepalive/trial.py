"""Find out whether a one-hour mark keeps a prefix that was written for five minutes.

While that is unknown, a small request that adds little is marked long. If a pause follows, its first refresh
is held back until a short entry would be gone. What that refresh reads, or the user's return, is the answer.
"""

from scrimp.engine.cache import CacheState, LongCacheEntry
from scrimp.providers.dialect import LONG_LIFETIME, SHORT_LIFETIME

MAX_TRIAL_USD = 0.40  # to write the prompt again, which is paid only if the answer is no
PROBE_SECONDS = 720
# A provider may keep an entry longer than it promises, and the agent's side calls renew it unseen.
_PROOF_SECONDS = 660
_TELLING_TOKENS, _TELLING_SHARE = 2000, 0.15


def can_tell(tokens: float, fixed_tokens: float) -> bool:
    """Whether a miss would show. Other threads keep the tools and the system prompt warm in any case."""
    return tokens - fixed_tokens > max(_TELLING_TOKENS, _TELLING_SHARE * tokens)


def finding(
    entry: LongCacheEntry, last: CacheState, at: float, read: int, fixed_tokens: int, scale: float
) -> bool | None:
    """Say whether the rule held, given what a request at `at` has read. None where that shows nothing."""
    tokens = last.billed_tokens if entry.messages == last.messages else entry.tokens * scale
    idle, fixed = at - max(last.at, last.refreshed_at), fixed_tokens * scale
    is_due = idle > SHORT_LIFETIME and at < entry.expires - LONG_LIFETIME / 60
    if not (entry.rests_on_short and is_due and can_tell(tokens, fixed)):
        return None
    missed = (tokens - read) / (tokens - fixed)
    if missed > 0.8:
        return False
    return True if missed < 0.2 and idle >= _PROOF_SECONDS else None
