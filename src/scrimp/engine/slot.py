"""The seam between the engine and the features. Each feature fills one `Slot`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from scrimp.core.exchanges import Fault
from scrimp.core.features import Feature
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.core.usage import Usage
from scrimp.engine.context import Context, FindFiles, RequestContext
from scrimp.engine.planner import Proposal
from scrimp.engine.request import Changes
from scrimp.engine.savings import Bill, FeatureSaving, SavingsBasis
from scrimp.providers.models import Profile
from scrimp.providers.prices import PriceBook
from scrimp.store.store import Store


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """Which model answers a request. By default it is the one that the client asked for."""

    override: str = ""  # another model, as the upstream spells it
    saved_usd: Mapping[str, float] = field(default_factory=dict)  # by feature
    potential_usd: Mapping[str, float] = field(default_factory=dict)
    fault: Fault | None = None
    on_incompatible: Callable[[], None] = lambda: None  # the request cannot be put to that model
    on_refused: Callable[[int], None] = lambda status: None  # the provider took it only as the client asked


class Slot:
    """What the engine asks of a feature, in this order. A feature overrides only the methods that it needs.

    Each is called whether or not the feature is applied, so that scrimp can report what it would have saved.
    """

    feature: Feature
    marks_cache = False  # it is then not applied in a thread whose provider has refused our cache marks

    def choose_model(self, context: RequestContext) -> ModelChoice | None:
        """Name the model that should answer. `context` is priced for the one that the client asked for."""
        return None

    def propose_for_results(self, context: Context) -> Iterable[Proposal]:
        """Offer edits to `context.new_results`. The hooks and library, which see no request, call it too."""
        return ()

    def propose(self, context: RequestContext, earlier: Sequence[Proposal]) -> Iterable[Proposal]:
        """Offer edits to pin at `context.new_entries`. `earlier` is what the features before it offered."""
        return self.propose_for_results(context)

    def apply_pins(self, context: RequestContext, changes: Changes) -> Changes:
        """Add what this feature changes in the body. What it has pinned must go again, applied or not.

        By default it adds the feature's pinned notes. The engine itself writes the pinned text of results.
        """
        conversation = context.conversation
        for turn in context.history.turns:
            if (
                turn.pin
                and (note := turn.pin.note_of(self.feature))
                and conversation.can_append_to(turn.index)
            ):
                changes = changes.plus(context.dialect.note_after(conversation, turn.index, note))
        return changes

    def usage_without(self, usage: Usage, basis: SavingsBasis) -> Usage:
        """Return how the same prompt would have been billed without this feature."""
        return usage

    def account(self, bill: Bill) -> FeatureSaving:
        """Return what it saved or cost in one answered request, beside the tokens that its pins left out."""
        return FeatureSaving()


@dataclass(frozen=True, kw_only=True)
class EngineDeps:
    """What an engine works with, under one snapshot of the settings. `scrimp.build` puts it together."""

    store: Store
    settings: Settings
    prices: PriceBook
    profile_of: Callable[[str], Profile]
    slots: Sequence[Slot]
    observe: Callable[[Context], None]  # notes what became of earlier decisions, to learn from
    find_files: FindFiles
    is_paused: Callable[[], bool]
    switched_off: Callable[[], Sequence[str]]  # the codecs that have failed too often
    for_launch: Callable[[Run], EngineDeps]

    def for_run(self, run: Run) -> EngineDeps:
        """One proxy serves many launches, each under the settings that it started with."""
        return self.for_launch(run) if run.settings else self
