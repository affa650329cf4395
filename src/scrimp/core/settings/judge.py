from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from scrimp.core.questions import GATE
from scrimp.core.settings.section import Section


class JudgeSettings(Section, frozen=True):
    """The `[judge]` table."""

    port: Annotated[int, Meta(ge=0, le=65535)] = 3777
    idle_minutes: Annotated[float, Meta(ge=0)] = 10  # 0 never exits
    gate: Annotated[float, Meta(ge=0, le=1)] = GATE

    # Each model is a Hugging Face name or a folder. A `model` of "none" leaves the exact rules alone.
    model: Annotated[str, Meta(min_length=1)] = "Xenova/all-MiniLM-L6-v2"
    multilingual: bool = False
    multilingual_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    nli: bool = False
    nli_model: str = "cross-encoder/nli-MiniLM2-L6-H768"

    # A System One base URL, or a URL that ends in /score. Unset, no question leaves the machine.
    url: Annotated[str, Meta(pattern=r"^https?://[^/\s@]+(/[^\s?#]*)?$")] | None = None
    url_model: str = "jev-latest"
    # The name of the variable that holds the upstream's key. Capitals only, which keeps a pasted key out.
    key_variable: Annotated[str, Meta(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    timeout_ms: Annotated[int, Meta(gt=0)] = 3000
