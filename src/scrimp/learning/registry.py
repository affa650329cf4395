"""The registry: which backends each predictor has, and which one is active.

A backend is the rules that ship with scrimp, a version that was trained here, or a judge at a URL.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.examples import PREDICTORS, TIER, TOOL_GATE
from scrimp.core.home import private_folder, write_private
from scrimp.core.linear import LinearModel
from scrimp.core.settings import USER_FILE, read_settings_file
from scrimp.judge.heads import Head, HeadStore, read_head
from scrimp.judge.wire import read_question

RULES = "rules"
_TAKE_A_REMOTE = (TOOL_GATE, TIER)  # the others decide on numbers, and have no text to send
_LEARNED = "learned-"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)
_FORMAT = 2

HeldOut = Mapping[str, Sequence[float]]  # by example: the answer of a fit that had not seen it


class JudgeEndpoint(msgspec.Struct, frozen=True):
    """Where a judge at a URL is. The fields mean what they do in the `[judge]` table."""

    url: str
    url_model: str
    key_variable: str | None = None


class RegistryFile(msgspec.Struct):
    """The contents of `registry.json`."""

    format: int = 1
    runs: int = 0
    remotes: dict[str, JudgeEndpoint] = {}
    learned: dict[str, list[str]] = {}  # versions, by predictor
    questions: dict[str, Any] = {}  # of each of the judge's predictors, as the wire has it
    changes: list[dict[str, str]] = []  # each gives some predictors a backend; oldest first

    @property
    def predictors(self) -> list[str]:
        return [*PREDICTORS, *self.questions]

    def backends(self, predictor: str) -> list[str]:
        remotes = self.remotes if predictor in _TAKE_A_REMOTE else ()
        return [RULES, *self.learned.get(predictor, ()), *remotes]

    def active(self, predictor: str) -> str:
        return self.fallbacks(predictor)[0]

    def fallbacks(self, predictor: str) -> list[str]:
        """List the active backend, then those that it falls back to. The rules are last."""
        names = [*(change[predictor] for change in reversed(self.changes) if predictor in change), RULES]
        return list(dict.fromkeys(names[: names.index(RULES) + 1]))

    def next_version(self) -> str:
        self.runs += 1
        return f"{_LEARNED}{self.runs}"

    def add(self, name: str, remote: JudgeEndpoint) -> None:
        if not _NAME.fullmatch(name) or name == RULES or name.startswith(_LEARNED):
            raise ScrimpError(
                f"{name[:40]!r} cannot name a backend; use letters, digits and hyphens, "
                f"other than `{RULES}` and `{_LEARNED}N`"
            )
        if self.remotes.setdefault(name, remote) != remote:  # decisions are stamped with the name
            raise ScrimpError(f"the backend {name} exists, with other settings; choose another name")

    def use(self, chosen: Mapping[str, str]) -> None:
        """Make a backend active for each of these predictors, as one change."""
        if change := {
            predictor: name for predictor, name in chosen.items() if self.active(predictor) != name
        }:
            self.changes.append(change)

    def roll_back(self, predictor: str | None) -> None:
        """Undo the last change, or one predictor's part of its last."""
        change = next((one for one in reversed(self.changes) if predictor is None or predictor in one), None)
        if change is None:
            raise ScrimpError("nothing to roll back: the rules answer already")
        for name in [predictor] if predictor else list(change):
            del change[name]
        self.changes = [one for one in self.changes if one]


class Registry:
    """The folder `models` in the home: `registry.json`, which is replaced whole, and each trained version."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = home / "models"
        self._file = self._folder / "registry.json"

    def stamp(self) -> tuple[int, int]:
        """Return a value that changes whenever the file does."""
        try:
            status = self._file.stat()
        except OSError:
            return 0, 0
        return status.st_ino, status.st_mtime_ns

    def read(self) -> RegistryFile:
        state = self._decode()
        if state.format < _FORMAT:
            with suppress(OSError), self.changing():  # saves it migrated, unless the home is read-only
                pass
        return self._migrated(state)

    @contextmanager
    def changing(self) -> Iterator[RegistryFile]:
        """Lock the file, yield its contents, and save them."""
        from filelock import FileLock  # the proxy only reads

        with FileLock(private_folder(self._folder) / "lock", mode=0o600):
            state = self._migrated(self._decode())
            yield state
            write_private(self._file, msgspec.json.format(msgspec.json.encode(state)))

    def save(self, predictor: str, version: str, model: LinearModel | Head, held_out: HeldOut) -> None:
        """Write a version's files. They have no effect until the registry names it."""
        write_private(self._path(predictor, version), msgspec.json.encode(model))
        write_private(self._path(predictor, f"{version}.held-out"), msgspec.json.encode(held_out))

    def load(self, predictor: str, version: str) -> LinearModel:
        with _reading(version):
            return msgspec.json.decode(self._path(predictor, version).read_bytes(), type=LinearModel)

    def load_head(self, predictor: str, version: str) -> Head:
        with _reading(version):
            return read_head(self._path(predictor, version))

    def held_out(self, predictor: str, version: str) -> HeldOut:
        if version == RULES:
            return {}
        with _reading(name := f"{version}.held-out"):
            return msgspec.json.decode(self._path(predictor, name).read_bytes(), type=dict[str, list[float]])

    def sync_heads(self) -> dict[str, tuple[str, list[str]]]:
        """Give the judge the active head of each question, or the first fallback that can be used.

        Returns the version that answers each, and why those before it do not.
        """
        heads, found = HeadStore(self._home), {}
        state = self.read()
        for predictor, written in state.questions.items():
            question, problems = read_question(written), list[str]()
            for name in state.fallbacks(predictor):
                try:
                    if name == RULES:
                        heads.remove(question)
                    else:
                        heads.install(question, self.load_head(predictor, name))
                    break
                except ScrimpError as error:
                    problems.append(str(error))
            found[predictor] = name, problems
        return found

    def _decode(self) -> RegistryFile:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=RegistryFile)
        except (FileNotFoundError, NotADirectoryError):
            return RegistryFile(_FORMAT)
        except (OSError, ValueError) as error:
            raise ScrimpError(f"cannot read {self._file}: {error}; remove it to use the rules") from error

    def _migrated(self, state: RegistryFile) -> RegistryFile:
        """Take over the choices under `[learn.pin]` in the user's settings, which outranked format 1."""
        if state.format < _FORMAT:
            match read_settings_file(self._home / USER_FILE):
                case {"learn": {"pin": dict(pins)}}:
                    state.use({key: pins[key] for key in PREDICTORS if pins.get(key) in state.backends(key)})
            state.format = _FORMAT
        return state

    def _path(self, predictor: str, version: str) -> Path:
        return self._folder / predictor / f"{version}.json"


@contextmanager
def _reading(version: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScrimpError(f"{version} cannot be read ({error.strerror})") from error
    except ValueError as error:
        raise ScrimpError(f"{version} is damaged ({error})") from error
