"""Load a model in the background, so that the server answers while it downloads."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from scrimp.core.errors import ScrimpError
from scrimp.judge.models.network import Network

Model = TypeVar("Model")
_log = logging.getLogger(__name__)


class Loading(Generic[Model]):
    def __init__(self, name: str, home: Path, wrap: Callable[[Network], Model]) -> None:
        self.name = name
        self._source = str(home / name) if name.startswith(".") else name
        self.status = "starting"
        self.error = ""
        self._model: Model | None = None
        self._done = threading.Event()
        threading.Thread(target=self._load, args=(wrap,), daemon=True).start()

    def wait(self, seconds: float | None) -> Model | None:
        """The model, unless it failed to load or is still loading after `seconds`."""
        self._done.wait(seconds)
        return self._model

    def _load(self, wrap: Callable[[Network], Model]) -> None:
        try:
            self._model = wrap(Network(self._source, self._report))
            self._report("ready")
        except Exception as error:  # noqa: BLE001 - fail open: the rules answer, and `error` says why
            cause = str(error).strip().partition("\n")[0]
            self.error = cause if isinstance(error, ScrimpError) else f"cannot load {self.name}: {cause}"
            self._report(f"failed: {self.error}")
        finally:
            self._done.set()

    def _report(self, status: str) -> None:
        self.status = status
        _log.info("%s: %s", self.name, status)
