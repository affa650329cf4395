"""Sentence embeddings, cached, since options repeat from question to question."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from scrimp.judge.models.bert import Floats
from scrimp.judge.models.network import MAX_CHARACTERS, Network

_CACHED_TEXTS = 4096


class Encoder:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._vector = lru_cache(_CACHED_TEXTS)(self._compute)
        self._workers = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "encoder")
        self._vector("A first run is slow, and proves that the model works.")

    def embed(self, texts: Sequence[str]) -> Floats:
        """One unit vector a text. Trained heads must be fitted on these."""
        return np.stack(list(self._workers.map(self._vector, (text[:MAX_CHARACTERS] for text in texts))))

    def _compute(self, text: str) -> Floats:
        mean = self.network.run(text).mean(axis=0)
        unit: Floats = mean / np.linalg.norm(mean)
        return unit
