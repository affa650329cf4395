"""How one client's requests are treated."""

from __future__ import annotations

import msgspec

from scrimp.core.features import Feature, Recovery
from scrimp.core.home import LOCAL_USER as LOCAL_USER
from scrimp.core.settings.schema import CodecSettings, Settings, Upstreams

PREVIEW_AGENT = "compile"  # `scrimp compile`, whose requests are never sent


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """`scrimp run` stores one per launch, so that one proxy serves agents with different needs."""

    id: str = ""
    user: str = LOCAL_USER
    agent: str = ""  # empty: tell it from the request's headers
    project: str = ""
    apply: frozenset[Feature] = frozenset()
    recovery: Recovery = Recovery.NONE
    expand_tool: str = ""  # how to call it, where the launcher attached it but requests do not list it
    expand_options: str = ""  # what `scrimp expand` needs, to find the store from the agent's shell
    chosen_model: str = ""  # the user named it on the agent's command line
    keep_tools: tuple[str, ...] = ()  # that the tool gate may not hide in this project
    is_routed_at_launch: bool = False  # `chosen_model` is the router's choice for the first prompt
    exclude_models: tuple[str, ...] = ()  # that the router may not choose in this project
    chosen_effort: bool = False
    holdout: float = 0.0  # the share of threads to leave unedited
    store_bodies: bool = False
    upstreams: Upstreams = Upstreams()
    codec: CodecSettings = CodecSettings()
    settings: Settings | None = None  # as the launch read them; None means the proxy's own
