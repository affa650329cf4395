"""A stand-in for Anthropic's Messages API that bills like the real one.

It keeps a prompt cache, refuses what the real API refuses, and can bind thinking blocks to the prefix that
produced them. Costs are in units of one uncached input token. It uses none of scrimp's own prices or counts.
"""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from referee.blocks import Json, as_blocks, count_tokens, text_of

OUTPUT_PRICE = 5.0
WRITE_PRICE = {"5m": 1.25, "1h": 2.0}
_LIFETIME_SECONDS = {"5m": 300.0, "1h": 3600.0}
_LOOK_BACK_BLOCKS = 20
_MAX_BREAKPOINTS = 4
_MIN_CACHED_TOKENS = 1024
_FRAME_TOKENS = 4  # around each block


class Model(NamedTuple):
    read_price: float
    binds_thinking: bool


OPUS, SONNET = "claude-opus-5-6", "claude-sonnet-4-5"
MODELS = {OPUS: Model(0.05, binds_thinking=True), SONNET: Model(0.1, binds_thinking=False)}


class RefusalError(Exception):
    """The real API would answer 400."""


@dataclass
class Prompt:
    """One request as the model saw it. The lists have an item for each block but thinking."""

    callable_tools: set[str]
    text: str = ""
    signature: str = ""  # what a thinking block in the reply is bound to
    thinking_blocks: int = 0
    protected: set[str] = field(default_factory=set)  # the system prompt, and what user and model wrote
    cache_keys: list[bytes] = field(default_factory=list)  # of the prefix that ends with the block
    prefix_tokens: list[int] = field(default_factory=list)
    breakpoints: dict[int, str] = field(default_factory=dict)  # the TTL, by block

    @property
    def tokens(self) -> int:
        return self.prefix_tokens[-1] if self.prefix_tokens else 0


class _Entry(NamedTuple):
    used_at: float
    ttl: str


@dataclass
class Account:
    """The bill and the prompt cache of one conversation."""

    model: Model
    billed_ttl: str | None = None  # where no time passes, a shorter lifetime must not pay
    has_cheap_long_entry: bool = False  # unverified: a 1h mark keeps a prefix that was written for 5m
    input_cost: float = 0.0
    output_cost: float = 0.0
    rewrites: int = 0
    keep_alives: int = 0
    last: Prompt | None = None
    now: float = 0.0
    _cache: dict[bytes, _Entry] = field(default_factory=dict)
    _last_key: bytes | None = None
    _sizes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def without_binding(cls, model: str) -> "Account":
        """Return an account for a client that keeps no thinking blocks."""
        return cls(MODELS[model]._replace(binds_thinking=False))

    @property
    def cost(self) -> float:
        return self.input_cost + self.output_cost

    @property
    def is_warm(self) -> bool:
        return self._is_cached(self._last_key)

    def answer(self, request: Json, reply: list[Json], output_tokens: int = 0) -> Json:
        """Bill the request, and return a message that holds `reply`."""
        if request["max_tokens"] == 0 and request.get("stream"):
            raise RefusalError("max_tokens: 0 cannot be streamed")
        _check_pairing(request["messages"])
        prompt = self._read(request)
        _check_breakpoints(prompt.breakpoints)

        was_warm = self.is_warm
        usage = self._bill(prompt)
        if request["max_tokens"] <= 1:
            self.keep_alives += 1
            reply, usage["output_tokens"] = [], request["max_tokens"]
        else:
            usage["output_tokens"] = max(output_tokens, sum(self._size(text_of(block)) for block in reply))
            self.rewrites += was_warm and self._last_key not in prompt.cache_keys
            self.last, self._last_key = prompt, prompt.cache_keys[-1]
        self.output_cost += OUTPUT_PRICE * usage["output_tokens"]

        if reply and self.model.binds_thinking:
            reply = [{"type": "thinking", "thinking": "", "signature": prompt.signature}, *reply]
        return {
            "id": f"msg_{prompt.signature[:24]}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": reply,
            "usage": usage,
            "stop_sequence": None,
            "stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in reply) else "end_turn",
        }

    def _read(self, request: Json) -> Prompt:
        tools = [tool for tool in request.get("tools") or [] if not tool.get("defer_loading")]
        blocks = [("tools", tool) for tool in tools]
        blocks += [("system", block) for block in as_blocks(request.get("system"))]
        blocks += [(one["role"], block) for one in request["messages"] for block in as_blocks(one["content"])]
        thinking = request.get("thinking") or {}
        drops_unbound = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") == "drop_block"
        settings = f"{thinking.get('type')}{request.get('output_config')}".encode()  # not part of a signature

        prompt, texts = Prompt({tool.get("name") for tool in tools}), []
        prefix = hashlib.sha256(request["model"].encode())
        for role, block in blocks:
            if block.get("type") == "thinking":
                if not self.model.binds_thinking or block["signature"] == prefix.hexdigest():
                    prompt.thinking_blocks += 1
                elif not drops_unbound:
                    raise RefusalError(
                        "Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )
                continue
            text = text_of(block)
            if block.get("type") == "text" and not text:
                raise RefusalError("text content blocks must be non-empty")
            identity = (role, block.get("id"), block.get("tool_use_id"), block.get("is_error"), len(text))
            prefix.update(f"{identity}{text}".encode(errors="surrogatepass"))
            if block.get("cache_control"):
                prompt.breakpoints[len(texts)] = block["cache_control"].get("ttl", "5m")
            if role != "tools" and block.get("type") != "tool_result":
                prompt.protected.add(text)
            prompt.cache_keys.append(prefix.digest() + settings)
            prompt.prefix_tokens.append(prompt.tokens + self._size(text))
            texts.append(text)
        if request.get("cache_control"):
            prompt.breakpoints.setdefault(len(texts) - 1, request["cache_control"].get("ttl", "5m"))
        prompt.text, prompt.signature = "\n".join(texts), prefix.hexdigest()
        return prompt

    def _bill(self, prompt: Prompt) -> Json:
        """Read and write the cache, add the input's cost, and return its usage."""
        keys, sizes = prompt.cache_keys, prompt.prefix_tokens
        reachable = {
            at for mark in prompt.breakpoints for at in range(max(0, mark - _LOOK_BACK_BLOCKS + 1), mark + 1)
        }
        hits = [at for at in reachable if self._is_cached(keys[at])]
        for at in hits:
            self._cache[keys[at]] = self._cache[keys[at]]._replace(used_at=self.now)
        rests_on_short = bool(hits) and self._cache[keys[max(hits)]].ttl == "5m"

        covered = read = max((sizes[at] for at in hits), default=0)
        written = dict.fromkeys(WRITE_PRICE, 0)
        for at, ttl in sorted(prompt.breakpoints.items()):
            if sizes[at] >= _MIN_CACHED_TOKENS and at not in hits:
                lasts = "5m" if rests_on_short and not self.has_cheap_long_entry else ttl
                self._cache[keys[at]] = _Entry(self.now, lasts)
                written[self.billed_ttl or ttl] += max(0, sizes[at] - covered)
                covered = max(covered, sizes[at])
        self.input_cost += self.model.read_price * read + prompt.tokens - covered
        self.input_cost += sum(WRITE_PRICE[ttl] * tokens for ttl, tokens in written.items())
        return {
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": tokens for ttl, tokens in written.items()},
            "input_tokens": prompt.tokens - covered,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": covered - read,
        }

    def _size(self, text: str) -> int:
        if text not in self._sizes:
            self._sizes[text] = count_tokens(text) + _FRAME_TOKENS
        return self._sizes[text]

    def _is_cached(self, key: bytes | None) -> bool:
        entry = self._cache.get(key)
        return entry is not None and self.now - entry.used_at <= _LIFETIME_SECONDS[entry.ttl]


def _check_pairing(messages: list[Json]) -> None:
    waiting: set[str] = set()
    for message in messages:
        blocks = as_blocks(message["content"])
        if not blocks:
            raise RefusalError("all messages must have non-empty content")
        if {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"} != waiting:
            raise RefusalError("each `tool_use` needs its `tool_result` in the next message, and no other")
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}


def _check_breakpoints(breakpoints: dict[int, str]) -> None:
    if len(breakpoints) > _MAX_BREAKPOINTS:
        raise RefusalError("A maximum of 4 blocks with cache_control may be provided.")
    ttls = [ttl for _, ttl in sorted(breakpoints.items())]
    if ttls != sorted(ttls):
        raise RefusalError("a ttl='1h' cache_control block must not come after a ttl='5m' one")
