"""How a client finds the server that has its home and its settings, and no other.

Port 3777 may be held by another user, another home or another product, and a server started with an
upstream must not answer a caller who has none.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from scrimp.core.home import write_private
from scrimp.core.settings import JudgeSettings
from scrimp.judge.http import CallError, call
from scrimp.judge.token import read_token


class ModelInfo(msgspec.Struct, frozen=True):
    name: str
    status: str


class Info(msgspec.Struct, frozen=True, kw_only=True):
    """The body of `GET /info`."""

    model: str
    loaded: bool  # every configured model is ready
    startup_error: str | None
    models: tuple[ModelInfo, ...]
    backends: tuple[str, ...]
    upstream: str | None
    gate: float
    url: str
    pid: int
    instance: str
    version: str
    device: str = "cpu"
    types: tuple[str, ...] = ("choice", "noul", "bool", "score")


@dataclass(frozen=True, slots=True)
class Address:
    file: Path

    @classmethod
    def of(cls, home: Path, settings: JudgeSettings) -> Address:
        what_answers = msgspec.structs.replace(settings, port=0, idle_minutes=0)
        digest = hashlib.sha256(bytes(home.resolve()) + msgspec.json.encode(what_answers)).hexdigest()
        return cls(home / "judge" / f"{digest[:16]}.port")

    @classmethod
    def all_in(cls, home: Path) -> Iterator[Address]:
        return map(cls, sorted((home / "judge").glob("*.port")))

    @property
    def instance(self) -> str:
        return self.file.stem

    @property
    def authorization(self) -> dict[str, str]:
        """The header that marks a request as the owner's."""
        return {"Authorization": f"Bearer {read_token(self.file.parent)}"}

    def publish(self, port: int) -> None:
        write_private(self.file, str(port).encode())

    def withdraw(self) -> None:
        self.file.unlink(missing_ok=True)

    def info(self, seconds: float = 2) -> Info | None:
        """What the server there says of itself, if it is running and is the one that wrote the file."""
        try:
            body = call(
                f"http://127.0.0.1:{int(self.file.read_bytes())}/info", None, seconds, self.authorization
            )
            info = msgspec.convert(body, Info)
        except (OSError, ValueError, CallError):
            return None
        return info if info.instance == self.instance else None
