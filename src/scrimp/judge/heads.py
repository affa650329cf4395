"""Trained heads: a linear layer over the encoder's embedding, for one known question.

Training lives elsewhere. It fits `weights` and `bias` on `Encoder.embed([as_text(state)])`, folds its
calibration into them, and calls `HeadShelf.install`. A running judge uses the new head at once.
"""

from __future__ import annotations

import hashlib
import json
from functools import lru_cache
from pathlib import Path

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.home import write_private
from scrimp.core.questions import Question, YesNo

SHIPPED = Path(__file__).with_name("shipped_heads")


class Head(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The probabilities of `labels` are softmax(weights @ embedding + bias)."""

    version: str  # stamped on every answer
    encoder: str  # the model whose embeddings it was fitted on, as the settings name it
    labels: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]
    bias: tuple[float, ...]
    any_language: bool = False  # its rows were not English prose, so the language check is skipped

    def __post_init__(self) -> None:
        if not len(self.labels) == len(self.weights) == len(self.bias) or len({*map(len, self.weights)}) != 1:
            raise ValueError("a head needs one row of weights and one bias for each label")


def fingerprint(question: Question) -> str:
    """Names a question by type, instructions and criteria. The order of a choice's options is ignored."""
    criteria = [question.yes, question.no] if isinstance(question, YesNo) else question.criteria
    canonical = json.dumps([question.type, question.instructions, criteria], sort_keys=True, default=dict)
    return hashlib.sha256(canonical.encode()).hexdigest()[:24]


class HeadShelf:
    """The active head of each question: the user's own, else one that ships with scrimp."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "judge" / "heads"

    def install(self, question: Question, head: Head) -> None:
        _check_labels(head, question)
        write_private(self._folder / _file_name(question), msgspec.json.encode(head))

    def remove(self, question: Question) -> None:
        (self._folder / _file_name(question)).unlink(missing_ok=True)

    def find(self, question: Question) -> Head | None:
        """Raises `ScrimpError` for a head that is there but cannot be used."""
        name = _file_name(question)
        for path in (self._folder / name, SHIPPED / name):
            try:
                status = path.stat()
                head = _read(path, status.st_ino, status.st_mtime_ns)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, ValueError, msgspec.DecodeError) as error:
                raise ScrimpError(f"cannot read the head {name}: {error}; train it again") from error
            _check_labels(head, question)
            return head
        return None


def _file_name(question: Question) -> str:
    return f"{fingerprint(question)}.json"


def _check_labels(head: Head, question: Question) -> None:
    if sorted(head.labels) != sorted(question.labels):
        raise ScrimpError(f"the head {head.version} has other labels than its question; train it again")


@lru_cache(64)
def _read(path: Path, *_changes_with_the_file: int) -> Head:
    return msgspec.json.decode(path.read_bytes(), type=Head)
