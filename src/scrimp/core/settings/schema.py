"""Every setting, with its type and default."""

from __future__ import annotations

from typing import Annotated, ClassVar

from msgspec import Meta, structs

from scrimp.core.features import Recovery
from scrimp.core.settings.cache import KeepaliveSettings
from scrimp.core.settings.gates import GateSettings
from scrimp.core.settings.gateway import GatewaySettings
from scrimp.core.settings.guard import GuardSettings
from scrimp.core.settings.judge import JudgeSettings
from scrimp.core.settings.learn import LearnSettings
from scrimp.core.settings.pricing import PricingSettings
from scrimp.core.settings.route import RouteSettings
from scrimp.core.settings.section import Section
from scrimp.core.settings.slots import ContextSettings, EffortSettings, ToolGateSettings

Url = Annotated[str, Meta(pattern=r"^https?://[^/\s]+")]


class Upstreams(Section, frozen=True):
    """Where each provider's traffic goes. The request's path is appended."""

    anthropic: Url = "https://api.anthropic.com"
    openai: Url = "https://api.openai.com"
    chatgpt: Url = "https://chatgpt.com"
    gemini: Url = "https://generativelanguage.googleapis.com"
    code_assist: Url = "https://cloudcode-pa.googleapis.com"


class CodecSettings(Section, frozen=True):
    project_may_extend: ClassVar[frozenset[str]] = frozenset({"exclude_tools", "exclude_commands"})

    exclude_tools: tuple[str, ...] = ()
    exclude_commands: tuple[str, ...] = ()


class Settings(Section, frozen=True):
    port: Annotated[int, Meta(ge=0, le=65535)] = 8787
    # Unset means the command's own default: `up` applies nothing, `run` what is safe.
    apply: tuple[str, ...] | None = None
    recovery: Recovery | None = None
    store: str | None = None
    store_bodies: bool = False
    trusted_network: bool = False  # allows plain http to a judge or a gateway on another machine
    budget: Annotated[int, Meta(gt=0)] | None = None  # prompt tokens, for the compiler
    holdout: Annotated[float, Meta(ge=0, le=1)] = 0.0
    upstreams: Upstreams = Upstreams()
    codec: CodecSettings = CodecSettings()
    tool_gate: ToolGateSettings = ToolGateSettings()
    context: ContextSettings = ContextSettings()
    effort: EffortSettings = EffortSettings()
    keepalive: KeepaliveSettings = KeepaliveSettings()
    gates: GateSettings = GateSettings()
    guard: GuardSettings = GuardSettings()
    judge: JudgeSettings = JudgeSettings()
    learn: LearnSettings = LearnSettings()
    pricing: PricingSettings = PricingSettings()
    route: RouteSettings = RouteSettings()
    gateway: GatewaySettings = GatewaySettings()

    def for_launch(self) -> Settings:
        """Without the two that can hold a password, since a launch's settings are stored."""
        return structs.replace(self, store=None, gateway=GatewaySettings())

    @property
    def is_store_shared(self) -> bool:
        """Whether another process may take a thread's next request."""
        return self.gateway.workers > 1 or (self.store or "").startswith("postgres")

    @property
    def is_gateway(self) -> bool:
        return self.is_store_shared or self.gateway.needs_tokens
