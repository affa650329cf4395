"""The backends that come with scrimp and answer on this machine."""

from __future__ import annotations

from pathlib import Path

from scrimp.core.plugins import Add, hookimpl
from scrimp.core.settings import JudgeSettings
from scrimp.judge.chain import Backend, Stage
from scrimp.judge.exact import Exact
from scrimp.judge.local.backend import LocalModels


@hookimpl
def register_judge_backends(add: Add) -> None:
    add(Stage("exact", lambda _home, _settings: Exact(), rank=0))
    add(Stage("local", _local_models, rank=10))


def _local_models(home: Path, settings: JudgeSettings) -> Backend | None:
    return None if settings.model == "none" else LocalModels(home, settings)
