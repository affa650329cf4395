"""Write the judge's answers to the one decision log, off the path of the request."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scrimp.core.decisions import Decision, Outcome
from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Answer, Question
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import sanitize
from scrimp.judge.heads import fingerprint
from scrimp.store.store import Store

KIND = "judge"
_log = logging.getLogger(__name__)


class Recorder:
    """One thread does all the work, so a read sees every answer given before it."""

    def __init__(self, home: Path, store_url: str | None, gate: float) -> None:
        self._home, self._store_url, self._gate = home, store_url, gate
        self._store: Store | None = None
        self._worker = ThreadPoolExecutor(1, "decisions")
        self._worker.submit(self._write, {}, {})  # migrate now, not while the first questions are answered

    def add(self, questions: Mapping[str, Question], answers: Mapping[str, Answer]) -> None:
        self._worker.submit(self._write, questions, answers)

    async def since(self, last_id: int, kind: str | None) -> list[dict[str, object]]:
        read = self._worker.submit(lambda: self._opened().decisions.since(LOCAL_USER, last_id, kind))
        return await asyncio.wrap_future(read)

    def close(self) -> None:
        self._worker.shutdown()
        if self._store:
            self._store.close()

    def _opened(self) -> Store:
        self._store = self._store or Store(self._home, self._store_url)
        return self._store

    def _write(self, questions: Mapping[str, Question], answers: Mapping[str, Answer]) -> None:
        made = [self._decision(key, questions[key], answer) for key, answer in answers.items()]
        try:
            self._opened().decisions.add(LOCAL_USER, made)
        except ScrimpError as error:
            _log.warning("%d answers were not recorded: %s", len(made), error)

    def _decision(self, key: str, question: Question, answer: Answer) -> Decision:
        doubted = Outcome.FELL_BACK if answer.abstained else Outcome.DECLINED
        return Decision(
            kind=KIND,
            choice="" if answer.abstained else sanitize(answer.choice),
            outcome=Outcome.APPLIED if answer.clears(self._gate) else doubted,
            reason=answer.basis,
            decider=sanitize(answer.decider),
            version=sanitize(answer.version),
            subject=fingerprint(question),
            features={"key": sanitize(key), "type": question.type},
            options={sanitize(name): share for name, share in answer.probabilities.items()},
            confidence=answer.confidence,
            latency_ms=answer.latency_ms,
        )
