"""What a member's `scrimp` and a gateway say to each other. Releases differ, so only ever add to it."""

from __future__ import annotations

import msgspec

from scrimp.core.runs import Run

TOKEN_HEADER = "x-scrimp-token"
WARNING_HEADER = "x-scrimp-warning"
RUNS = "/scrimp/runs"
ORIGINALS = "/scrimp/originals"


class Started(msgspec.Struct):
    run: Run  # as granted
    warning: str = ""


class Ended(msgspec.Struct):
    summary: str
    warning: str = ""
