"""Which backends exist, and which answers each slot: one file, replaced whole."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from scrimp.core.errors import ScrimpError
from scrimp.core.examples import SLOTS, TIER, TOOL_GATE
from scrimp.core.home import private_folder, write_private
from scrimp.judge.heads import Head, read_head

RULES = "rules"  # what ships with scrimp
TAKE_A_URL = (TOOL_GATE, TIER)  # the others decide on measures, and have no text to send
_LEARNED = "learned-"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)

Model = TypeVar("Model")
HeldOut = Mapping[str, Sequence[float]]  # by example: the answer of a fit that had not seen it


class Remote(msgspec.Struct, frozen=True):
    """A judge at a URL. The fields mean what they do in the `[judge]` table."""

    url: str
    url_model: str
    key_variable: str | None = None


class Book(msgspec.Struct):
    runs: int = 0
    remotes: dict[str, Remote] = {}
    learned: dict[str, list[str]] = {}  # by slot
    questions: dict[str, Any] = {}  # of each judge slot, as the wire has it
    changes: list[dict[str, str]] = []  # each gives some slots a backend; oldest first

    @property
    def slots(self) -> list[str]:
        return [*SLOTS, *self.questions]

    def backends(self, slot: str) -> list[str]:
        return [RULES, *self.learned.get(slot, ()), *(self.remotes if slot in TAKE_A_URL else ())]

    def line(self, slot: str) -> list[str]:
        """The active backend, then those that it falls back to."""
        names = [*(change[slot] for change in reversed(self.changes) if slot in change), RULES]
        return list(dict.fromkeys(names[: names.index(RULES) + 1]))

    def next_version(self) -> str:
        self.runs += 1
        return f"{_LEARNED}{self.runs}"

    def add(self, name: str, remote: Remote) -> None:
        if not _NAME.fullmatch(name) or name == RULES or name.startswith(_LEARNED):
            raise ScrimpError(
                f"{name[:40]!r} cannot name a backend; use letters, digits and hyphens, "
                f"other than `{RULES}` and `{_LEARNED}N`"
            )
        if self.remotes.setdefault(name, remote) != remote:  # decisions are stamped with the name
            raise ScrimpError(f"the backend {name} exists, with other settings; choose another name")

    def use(self, chosen: Mapping[str, str]) -> None:
        if change := {slot: name for slot, name in chosen.items() if self.line(slot)[0] != name}:
            self.changes.append(change)

    def roll_back(self, slot: str | None) -> None:
        """Undoes the last change, or one slot's part of its last."""
        change = next((one for one in reversed(self.changes) if slot is None or slot in one), None)
        if change is None:
            raise ScrimpError("nothing to roll back: the rules answer already")
        for name in [slot] if slot else list(change):
            del change[name]
        self.changes = [one for one in self.changes if one]


class Registry:
    def __init__(self, home: Path) -> None:
        self._folder = home / "models"
        self._file = self._folder / "registry.json"

    def stamp(self) -> tuple[int, int]:
        """Changes whenever the book does."""
        try:
            status = self._file.stat()
        except OSError:
            return 0, 0
        return status.st_ino, status.st_mtime_ns

    def read(self) -> Book:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=Book)
        except (FileNotFoundError, NotADirectoryError):
            return Book()
        except (OSError, ValueError) as error:
            raise ScrimpError(f"cannot read {self._file}: {error}; remove it to use the rules") from error

    @contextmanager
    def changing(self) -> Iterator[Book]:
        from filelock import FileLock  # the proxy only reads

        with FileLock(private_folder(self._folder) / "lock", mode=0o600):
            book = self.read()
            yield book
            write_private(self._file, msgspec.json.format(msgspec.json.encode(book)))

    def save(self, slot: str, version: str, model: msgspec.Struct, held_out: HeldOut) -> None:
        """It has no effect until the book names it."""
        write_private(self._path(slot, version), msgspec.json.encode(model))
        write_private(self._path(slot, f"{version}.held-out"), msgspec.json.encode(held_out))

    def load(self, slot: str, version: str, kind: type[Model]) -> Model:
        with _reading(version):
            return msgspec.json.decode(self._path(slot, version).read_bytes(), type=kind)

    def load_head(self, slot: str, version: str) -> Head:
        with _reading(version):
            return read_head(self._path(slot, version))

    def held_out(self, slot: str, version: str) -> HeldOut:
        return {} if version == RULES else self.load(slot, f"{version}.held-out", dict[str, list[float]])

    def _path(self, slot: str, version: str) -> Path:
        return self._folder / slot / f"{version}.json"


@contextmanager
def _reading(version: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScrimpError(f"{version} cannot be read ({error.strerror})") from error
    except ValueError as error:
        raise ScrimpError(f"{version} is damaged ({error})") from error
