from __future__ import annotations

from typing import Annotated, Any, ClassVar

from msgspec import Meta

from scrimp.core.settings.section import Section


class RouteSettings(Section, frozen=True):
    """The `[route]` table."""

    project_may_extend: ClassVar[frozenset[str]] = frozenset({"exclude"})

    confidence: Annotated[float, Meta(ge=0, le=1)] = 0.7  # what a tier needs before the model changes
    go_higher: bool = False  # may choose a dearer model than the agent asked for
    exclude: tuple[str, ...] = ()  # models never to choose; `*` is a wildcard

    # A tier's models, best first. Empty keeps the catalogue's own list.
    fast: tuple[str, ...] = ()
    balanced: tuple[str, ...] = ()
    strong: tuple[str, ...] = ()
    # Entries for the catalogue: a `name`, optionally the model that it is `like`, and what differs.
    models: tuple[dict[str, Any], ...] = ()
