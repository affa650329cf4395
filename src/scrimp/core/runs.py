"""How one client's requests are treated."""

from __future__ import annotations

import msgspec

from scrimp.core.features import Feature, Recovery
from scrimp.core.settings.schema import CodecSettings, Upstreams

LOCAL_USER = "local"


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """`scrimp run` stores one per launch, so that one proxy serves agents with different needs."""

    id: str = ""
    user: str = LOCAL_USER
    agent: str = ""  # empty: tell it from the request's headers
    project: str = ""
    apply: frozenset[Feature] = frozenset()
    recovery: Recovery = Recovery.NONE
    expand_tool: str = "the scrimp MCP tool `expand`"  # as this agent's model knows it
    expand_options: str = ""  # what `scrimp expand` needs, to find the store from the agent's shell
    upstreams: Upstreams = Upstreams()
    codec: CodecSettings = CodecSettings()
