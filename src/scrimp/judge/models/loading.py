"""Load a model in the background, so that the server answers while it downloads."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from scrimp.core.errors import ScrimpError
from scrimp.judge.models.network import Network

Model = TypeVar("Model")
_log = logging.getLogger(__name__)


class Loading(Generic[Model]):
    def __init__(
        self, name: str, home: Path, wrap: Callable[[Network], Model], retry_seconds: float = 60
    ) -> None:
        self.name = name
        self.status = "starting"
        self.error = ""
        self.busy = False
        self._source = str(home / name) if name.startswith(".") else name
        self._wrap, self._retry_seconds = wrap, retry_seconds
        self._model: Model | None = None
        self._next_try = time.monotonic()
        self._starting = threading.Lock()
        self._tried = threading.Event()
        self.start_if_due()

    def start_if_due(self) -> None:
        """A server in use never idles out, so a first start while offline must not be its only try."""
        with self._starting:
            if self._model is None and not self.busy and time.monotonic() >= self._next_try:
                self.busy = True
                threading.Thread(target=self._load, daemon=True).start()

    def wait(self, seconds: float | None) -> Model | None:
        """The model, unless it failed to load or is still loading after `seconds`."""
        self._tried.wait(seconds)
        return self._model

    def _load(self) -> None:
        try:
            self._model, self.error = self._wrap(Network(self._source, self._report)), ""
            self._report("ready")
        except Exception as error:  # noqa: BLE001 - fail open: the rules answer, and `error` says why
            cause = str(error).strip().partition("\n")[0]
            self.error = cause if isinstance(error, ScrimpError) else f"cannot load {self.name}: {cause}"
            self._report(f"failed: {self.error}")
        finally:
            self._next_try = time.monotonic() + self._retry_seconds
            self.busy = False
            self._tried.set()

    def _report(self, status: str) -> None:
        self.status = status
        _log.info("%s: %s", self.name, status)
