"""Anthropic's prompt cache with its lifetimes, by the test's own clock. A token is four characters."""

from itertools import accumulate

from support.provider import anthropic
from support.provider.script import Usage

_LOOK_BACK = 20
_SMALLEST = {"claude-haiku-4-5": 4096}  # tokens; 512 on current models


class ExpiringCache:
    def __init__(self, clock):
        self.lifetimes = {"5m": 300, "1h": 3600}
        self.renews = True  # a request for no output renews the entry that it reads
        self.has_cheap_long_entry = True  # a long mark also keeps what was read from a short entry
        self._clock, self._entries = clock, {}  # each prefix, with its lifetime and when it was last used

    def bill(self, request):
        now, is_refresh = self._clock(), request.body["max_tokens"] == 0
        sizes = list(accumulate(len(block.text) // 4 + 1 for block in request.blocks))
        smallest = _SMALLEST.get(request.model, 512)
        marks = {at: ttl for at, ttl in anthropic.cache_marks(request.body).items() if sizes[at] >= smallest}
        prefixes = [(request.model, *request.blocks[: at + 1]) for at in range(len(sizes))]
        in_reach = {at for mark in marks for at in range(max(0, mark - _LOOK_BACK + 1), mark + 1)}
        hit = max((at for at in in_reach if self._is_live(prefixes[at], now)), default=None)
        found = None if hit is None else self._entries[prefixes[hit]][0]
        if found and (self.renews or not is_refresh):
            self._entries[prefixes[hit]] = found, now
        for at, ttl in marks.items():
            if at != hit:
                self._entries[prefixes[at]] = ttl if self.has_cheap_long_entry else found or ttl, now
        read, covered = sizes[hit] if found else 0, sizes[max(marks)] if marks else 0
        lifetime = marks[max(marks)] if marks else "5m"
        return Usage(sizes[-1] - covered, read, covered - read, 0 if is_refresh else 16, lifetime)

    def _is_live(self, prefix, now):
        ttl, used_at = self._entries.get(prefix, (None, 0))
        return ttl is not None and now < used_at + self.lifetimes[ttl]
