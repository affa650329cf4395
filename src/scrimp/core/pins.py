"""A pin: what was decided about one entry of a conversation. Every later request repeats it."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from scrimp.core.features import Feature, Recovery


class Stub(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stands in for an earlier result, in every request that holds the pin which carries it."""

    key: bytes
    shown: bytes | None = None  # a JSON string; None where compaction is only observed
    ref: str = ""
    recovery: Recovery = Recovery.NONE


class RoutePin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The model that answers one user turn, and what the next turn's decision needs to know."""

    model: str
    asked: str  # in the turn's first request
    own_model: str  # what would answer with no router
    is_chosen: bool = False  # the user picked `own_model`
    was_named: bool = False  # the prompt named `model`
    refused: tuple[str, ...] = ()  # models that turned this thread away
    own_cached: int = 0  # tokens left in the own model's cache
    own_cache_expires: float = 0.0


class GatePin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The tools that a thread keeps out of its prompt, and the model's way back to them."""

    agent: str
    model: str
    deferred: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    search: bytes = b""  # the definition of the provider's search tool
    loader: str = ""  # or the name of our own tool, whose results become references
    note: str = ""  # follows the user's words
    beta: str = ""


class EffortPin(msgspec.Struct, frozen=True, omit_defaults=True):
    """An update of the effort, which holds from one user turn on."""

    level: str
    dialect: str
    model: str
    beta: str = ""


class Pin(msgspec.Struct, frozen=True, omit_defaults=True):
    """Holds the text shown, never a recipe. `Pin()` means "leave it alone".

    Pins are stored under these field names: add fields with defaults, and never rename one.
    """

    shown: bytes | None = None  # the JSON string that stands in for the result
    ref: str = ""
    gaps: tuple[tuple[int, int], ...] = ()  # the original's lines that are not shown, from 1, inclusive
    recovery: Recovery = Recovery.NONE  # the route that withheld text depends on
    needs: tuple[bytes, ...] = ()  # keys of the earlier text that it points at
    stubs: tuple[Stub, ...] = ()
    # Estimated tokens. The first two are by feature, and hold for this request and every later one.
    saved: dict[str, int] = {}
    potential: dict[str, int] = {}  # what would have been saved, had the feature been applied
    rewritten_tokens: int = 0  # cached text that its stubs make the provider write again
    rewritten_from: int = 0  # the message after the cache entry that this rewrite starts from
    is_bound: bool = False  # reasoning in this thread may be bound to the text before it
    was_bypassed: bool = False  # the model answered here without scrimp, so without the edits before it
    recovered_tokens: int = 0  # this result is text that the model had to fetch back
    alias_of: bytes = b""  # it belongs to no entry, and only names the key of another pin
    route: RoutePin | None = None
    gate: GatePin | None = None
    loaded: tuple[str, ...] = ()  # deferred tools, whose references stand in for this result
    effort: EffortPin | None = None
    notes: dict[str, str] = {}  # by feature; each follows the user's words
    note: str = ""  # where 0.1.0 stored that of `context`

    def note_of(self, feature: Feature) -> str:
        return self.notes.get(feature) or (self.note if feature is Feature.CONTEXT else "")

    @property
    def edits(self) -> bool:
        """Whether a request that holds it differs from the client's. Every edit books its tokens."""
        return bool(self.saved)

    @property
    def result_savings(self) -> dict[str, int]:
        """The part of `saved` that comes from `shown`."""
        return {name.value: self.saved[name] for name in (Feature.CODEC, Feature.DEEP) if name in self.saved}

    @property
    def result_tokens_saved(self) -> int:
        return sum(self.result_savings.values()) if self.shown else 0

    @property
    def tool_tokens_saved(self) -> int:
        """By `gate`."""
        return self.saved.get(Feature.TOOL_GATE, 0)

    @property
    def stub_tokens_saved(self) -> int:
        return self.saved.get(Feature.COMPACT, 0)

    @property
    def sends_stubs(self) -> bool:
        """False too where its stubs were only observed."""
        return Feature.COMPACT in self.saved

    def without_edit(self) -> Pin:
        """Only what it says about the conversation itself."""
        return Pin(is_bound=self.is_bound, recovered_tokens=self.recovered_tokens)


LEAVE_ALONE = Pin()


def without_stubs(savings: Mapping[str, int]) -> dict[str, int]:
    """Return the part of a pin's `saved` or `potential` that concerns its own entry, not earlier ones."""
    return {feature: tokens for feature, tokens in savings.items() if feature != Feature.COMPACT}
