"""Another judge, at a System One base URL or a `/score` URL. It is asked once, with no retry."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from scrimp.core.connection import Connection, is_unencrypted_remote
from scrimp.core.questions import Answer, Basis, Choice, Content, Question, Score
from scrimp.core.settings import JudgeSettings
from scrimp.judge.http import CallError, call
from scrimp.judge.text import as_text
from scrimp.judge.wire import read_reply, read_score_reply, write_question

log = logging.getLogger(__name__)

# Marks a question as passed on once already, so that two judges that name each other do not loop.
ESCALATED = "X-Scrimp-Escalated"
_USUAL_KEY_VARIABLES = {("https", "api.typesafe.ai"): "TYPESAFE_API_KEY"}
_UNENCRYPTED = "plain http to another machine; use https, or set trusted_network = true"


@dataclass(frozen=True)
class Access:
    """What one caller brings to a remote judge. A shared proxy has one for each launch."""

    trusted_network: bool = False
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)  # they hold its key
    connection: Connection | None = None


def key_variable_of(url: str, named: str | None) -> str | None:
    """Name the variable that holds the key of the judge at `url`, if it takes one."""
    return named or _USUAL_KEY_VARIABLES.get(urlsplit(url)[:2])


class RemoteJudge:
    """A `Judge` at a URL. Any fault becomes a flat answer that says why."""

    def __init__(
        self, url: str, seconds: float, model: str, key_variable: str | None, access: Access
    ) -> None:
        self.name = urlsplit(url).netloc
        self._url = url.rstrip("/").removesuffix("/v1/systemone").removesuffix("/v1")
        self._seconds, self._model, self._access = seconds, model, access
        self._key_variable = key_variable_of(url, key_variable)
        self._is_allowed = access.trusted_network or not is_unencrypted_remote(url)
        if not self._is_allowed:
            log.warning("the judge at %s is not asked: %s", self.name, _UNENCRYPTED)

    @property
    def key(self) -> str:
        """The API key. Empty if it takes none, or its variable is not set."""
        return self._access.variables.get(self._key_variable or "", "").strip()

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        started = time.monotonic()
        if urlsplit(self._url).path.endswith("/score"):
            answers = {key: self._ask_scorer(state, one, started) for key, one in questions.items()}
        else:
            answers = ask_system_one(self._post, state, questions, self._model, self.name)
        elapsed = (time.monotonic() - started) * 1000
        return {key: replace(answer, latency_ms=elapsed) for key, answer in answers.items()}

    def _post(self, body: object) -> object:
        return self._call(f"{self._url}/v1/systemone", body, self._seconds)

    def _ask_scorer(self, state: Content, question: Question, started: float) -> Answer:
        options = _scorer_options(question)
        body = {
            "state": as_text(state),
            "question": as_text(question.instructions),
            "options": options,
            "output": "probability",
        }
        try:
            if (left := started + self._seconds - time.monotonic()) <= 0:
                raise CallError(Basis.TIMED_OUT, f"no answer in {self._seconds:.1f} s")
            return read_score_reply(self._call(self._url, body, left), question, options, self.name)
        except CallError as error:
            return Answer.flat(question, error.basis, self.name, error.note)
        except ValueError as error:
            return Answer.flat(question, Basis.MALFORMED_ANSWER, self.name, str(error))

    def _call(self, url: str, body: object, seconds: float) -> object:
        if not self._is_allowed:
            raise CallError(Basis.REFUSED, _UNENCRYPTED)
        return call(url, body, seconds, self._headers(), self._access.connection)

    def _headers(self) -> dict[str, str]:
        if not self._key_variable:
            return {ESCALATED: "1"}
        if not self.key:
            raise CallError(Basis.NO_KEY, f"{self._key_variable} is not set")
        return {ESCALATED: "1", "Authorization": f"Bearer {self.key}"}


def configured_upstream(settings: JudgeSettings, trusted_network: bool = False) -> RemoteJudge | None:
    if not settings.url:
        return None
    seconds, access = settings.timeout_ms / 1000, Access(trusted_network)
    return RemoteJudge(settings.url, seconds, settings.url_model, settings.key_variable, access)


def ask_system_one(
    post: Callable[[object], object], state: Content, questions: Mapping[str, Question], model: str, name: str
) -> dict[str, Answer]:
    """Ask a System One server. Any fault of `post` becomes a flat answer to every question."""
    asked = {key: write_question(question) for key, question in questions.items()}
    try:
        return read_reply(post({"model": model, "state": state, "questions": asked}), questions, name)
    except CallError as error:
        basis, note = error.basis, error.note
    except ValueError as error:
        basis, note = Basis.MALFORMED_ANSWER, str(error)
    return {key: Answer.flat(question, basis, name, note) for key, question in questions.items()}


def _scorer_options(question: Question) -> list[str]:
    if isinstance(question, Choice):
        return list(question.labels)
    return [as_text(level) for level in question.criteria] if isinstance(question, Score) else ["no", "yes"]
