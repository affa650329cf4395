"""Build the router, with the judge that the settings name."""

from __future__ import annotations

import os
import queue
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Answer, Basis, Content, Judge, Question
from scrimp.core.settings.judge import JudgeSettings
from scrimp.core.settings.schema import Settings
from scrimp.engine.routes import PinnedRoutes
from scrimp.judge.upstream import Upstream
from scrimp.pricing.book import PriceBook
from scrimp.routing.router import Router
from scrimp.routing.tier.model import TierModel, shipped_model
from scrimp.routing.tier.question import prompt_in
from scrimp.store.store import Store

_JEV_URL, _JEV_KEY = "https://api.typesafe.ai", "TYPESAFE_API_KEY"
_SECONDS_A_TRY = 1.5
_TRIES = 2


def build_router(home: Path, settings: Settings, local_only: bool = False) -> Router:
    remote = None if local_only else remote_judge(settings.judge)
    return Router(remote or local_judge(home), settings.route, PriceBook(home, settings.pricing).rates)


def build_routes(store: Store, settings: Settings) -> PinnedRoutes:
    home = store.home
    return PinnedRoutes(
        store.pins, build_router(home, settings), build_router(home, settings, local_only=True)
    )


def tier_model_path(home: Path) -> Path:
    """A model saved here, as JSON, answers in place of the one that ships."""
    return home / "route" / "tier.json"


def local_judge(home: Path) -> TierModel:
    path = tier_model_path(home)
    try:
        return msgspec.json.decode(path.read_bytes(), type=TierModel)
    except (FileNotFoundError, NotADirectoryError):
        return shipped_model()
    except (OSError, msgspec.DecodeError) as error:
        raise ScrimpError(f"cannot read {path}: {error}; remove it to use the shipped model") from error


def remote_judge(settings: JudgeSettings) -> Judge | None:
    url = settings.url or (_JEV_URL if os.environ.get(_JEV_KEY, "").strip() else None)
    return _Remote(Upstream(url, _SECONDS_A_TRY, settings.url_model, settings.key_variable)) if url else None


class _Remote:
    """Is shown the prompt and nothing else, and cannot hold a turn up for long."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        started = time.monotonic()
        for _ in range(_TRIES):
            answers = self._try(prompt_in(state), questions)
            if not any(map(_may_pass, answers.values())):
                break
        elapsed = (time.monotonic() - started) * 1000
        return {key: replace(answer, latency_ms=elapsed) for key, answer in answers.items()}

    def _try(self, prompt: str, questions: Mapping[str, Question]) -> dict[str, Answer]:
        # In a thread, since a socket's time-out bounds neither a name lookup nor a reply that trickles.
        done: queue.SimpleQueue[dict[str, Answer]] = queue.SimpleQueue()
        threading.Thread(target=lambda: done.put(self._upstream.ask(prompt, questions)), daemon=True).start()
        try:
            return done.get(timeout=_SECONDS_A_TRY)
        except queue.Empty:
            name, note = self._upstream.name, f"no answer in {_SECONDS_A_TRY} s"
            return {key: Answer.flat(one, Basis.TIMED_OUT, name, note) for key, one in questions.items()}


def _may_pass(answer: Answer) -> bool:
    return answer.basis in (Basis.TIMED_OUT, Basis.UNREACHABLE) or answer.note.startswith("HTTP 5")
