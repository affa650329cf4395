"""Give each question to the local model that is fit for it, or say why none is."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import NO, YES, Answer, Basis, Choice, Content, Question, Score, YesNo
from scrimp.core.settings import JudgeSettings
from scrimp.judge.heads import Head, HeadShelf
from scrimp.judge.local.blind_spots import denies, why_similarity_fails
from scrimp.judge.local.language import in_other_script, is_english
from scrimp.judge.local.scoring import Entailment, by_head, by_similarity, doubted
from scrimp.judge.models.bert import Floats
from scrimp.judge.models.encoder import Encoder
from scrimp.judge.models.loading import Loading, Model
from scrimp.judge.text import as_text, option_texts, yes_no_meanings

# Clients give up after 4 to 10 seconds, and a flat answer serves them better than none.
_LOAD_WAIT_SECONDS = 3
_WORK_SECONDS = 6


class _CannotTellError(Exception):
    def __init__(self, basis: Basis, note: str) -> None:
        self.basis, self.note = basis, note


@dataclass(slots=True)
class _Request:
    state: str
    started: float
    english: bool | None = None

    def ready(self, loading: Loading[Model]) -> Model:
        loading.start_if_due()
        model = loading.wait(max(0, self.started + _LOAD_WAIT_SECONDS - time.monotonic()))
        if model is None:
            basis = Basis.MODEL_UNAVAILABLE if loading.error else Basis.MODEL_LOADING
            raise _CannotTellError(basis, loading.error or f"{loading.name}: {loading.status}")
        return model


class LocalModels:
    def __init__(self, home: Path, settings: JudgeSettings) -> None:
        self._heads = HeadShelf(home)
        self._english = Loading(settings.model, home, Encoder)
        self._multilingual = (
            Loading(settings.multilingual_model, home, Encoder) if settings.multilingual else None
        )
        self._nli = Loading(settings.nli_model, home, Entailment) if settings.nli else None
        self.models: list[Loading[Any]] = [
            one for one in (self._english, self._multilingual, self._nli) if one
        ]

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        request = _Request(as_text(state), time.monotonic())
        return {key: self._answer(request, question) for key, question in questions.items()}

    def _answer(self, request: _Request, question: Question) -> Answer:
        head_fault = ""
        try:
            if time.monotonic() - request.started > _WORK_SECONDS:
                raise _CannotTellError(Basis.TIMED_OUT, "ask fewer questions at a time")
            try:
                if (head := self._heads.find(question)) and (
                    answer := self._trained(request, question, head)
                ):
                    return answer
            except ScrimpError as error:
                head_fault = str(error)
            answer = self._untrained(request, question)
            return replace(answer, note=head_fault or answer.note)
        except _CannotTellError as why:
            return Answer.flat(question, why.basis, self._english.name, head_fault or why.note)

    def _trained(self, request: _Request, question: Question, head: Head) -> Answer | None:
        loading = next(
            (one for one in (self._english, self._multilingual) if one and one.name == head.encoder), None
        )
        if loading is None:
            raise ScrimpError(f"the head {head.version} needs the encoder {head.encoder}; train it again")
        if loading is self._english and not head.any_language and not self._is_english(request):
            return None
        (embedding,) = request.ready(loading).embed([request.state])
        if len(embedding) != len(head.weights[0]):
            raise ScrimpError(f"the head {head.version} does not fit {head.encoder}; train it again")
        answer = _answer(
            question, by_head(head, embedding, question.labels), Basis.TRAINED_HEAD, loading.name
        )
        return replace(answer, version=head.version)

    def _untrained(self, request: _Request, question: Question) -> Answer:
        if not request.state:  # then all there is to judge is in the question itself
            request = _Request(as_text(question.instructions), request.started)
        if not request.state:
            raise _CannotTellError(Basis.NOTHING_TO_READ, "the state is empty")
        if not isinstance(question, Choice):
            return self._entailed(request, question)
        if meanings := yes_no_meanings(question):
            rubrics = {meaning: question.criteria[label] for label, meaning in meanings.items()}
            answer = self._entailed(request, YesNo(question.instructions, rubrics[YES], rubrics[NO]))
            shares = {label: answer.probabilities[meaning] for label, meaning in meanings.items()}
            return replace(answer, probabilities=shares)
        return self._most_alike(request, question)

    def _most_alike(self, request: _Request, question: Choice) -> Answer:
        options = option_texts(question)
        if fault := why_similarity_fails(request.state, as_text(question.instructions), options):
            raise _CannotTellError(Basis.NEEDS_REASONING, fault)
        english = self._is_english(request) and not in_other_script(" ".join(options))
        if not (loading := self._english if english else self._multilingual):
            raise _CannotTellError(Basis.UNSUPPORTED_LANGUAGE, "not English; set judge.multilingual = true")
        vectors = request.ready(loading).embed([request.state, *options])
        shares, note = by_similarity(vectors[1:] @ vectors[0]), ""
        if denies(request.state, options[shares.argmax()]):
            shares, note = doubted(shares), "the state may deny its best match"
        return replace(_answer(question, shares, Basis.ZERO_SHOT, loading.name), note=note)

    def _entailed(self, request: _Request, question: YesNo | Score) -> Answer:
        if not self._nli:
            note = "yes/no and scores need a trained head, judge.nli = true or an upstream"
            raise _CannotTellError(Basis.NEEDS_REASONING, note)
        if isinstance(question, YesNo) and not (question.instructions or question.yes or question.no):
            raise _CannotTellError(Basis.NOTHING_TO_READ, "the question is empty")
        if request.state == as_text(question.instructions):  # it would entail itself
            raise _CannotTellError(Basis.NOTHING_TO_READ, "the state holds no evidence")
        if not self._is_english(request):
            raise _CannotTellError(Basis.UNSUPPORTED_LANGUAGE, "the NLI model reads only English")
        shares = request.ready(self._nli).probabilities(request.state, question)
        return _answer(question, shares, Basis.ENTAILMENT, self._nli.name)

    def _is_english(self, request: _Request) -> bool:
        if request.english is None:
            request.english = is_english(request.state, request.ready(self._english).network.pieces)
        return request.english


def _answer(question: Question, shares: Floats, basis: Basis, decider: str) -> Answer:
    probabilities = dict(zip(question.labels, shares.tolist(), strict=True))
    return Answer(probabilities=probabilities, basis=basis, decider=decider)
