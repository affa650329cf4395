"""Originals, one plain file each: a sandbox that can only read files can still recover them."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from scrimp.core.home import private_folder, write_private
from scrimp.core.references import Reference, UnknownReferenceError, ref_from_hash
from scrimp.core.text import to_bytes, to_text
from scrimp.store.errors import StoreError

_PLAIN_NAME = re.compile(r"[a-z0-9_-]{1,40}")


class Vault:
    """Keeps the original of each shortened text, under a reference that is its hash."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._root = home / "originals"
        self._was_used = os.path.exists(self._root)  # noqa: PTH110 - never raises

    @property
    def was_ever_used(self) -> bool:
        """Whether this home may have sent an edit. It needs no database, and outlasts a deleted home."""
        self._was_used = self._was_used or self._root.exists()
        return self._was_used

    def mark_used(self) -> None:
        """Note that this home makes edits. Call it before any is pinned, with or without an original."""
        try:
            private_folder(self._root)
            self._was_used = True
        except OSError as error:
            raise StoreError(f"cannot create {self._root}: {error.strerror}") from error

    def put(self, user: str, ref: str, text: str) -> None:
        """Store a text, and return once it is on disk and reads back exactly."""
        data, path = to_bytes(text), self._path(user, ref)
        try:
            if not path.exists() or ref_from_hash(path.read_bytes()) != ref:
                write_private(path, data)
            path.touch()  # so that a purge under way leaves it
            if path.read_bytes() != data:
                raise StoreError(f"the original {ref} does not read back exactly")
        except OSError as error:
            raise StoreError(f"cannot keep an original in {self._root}: {error.strerror}") from error

    def has(self, user: str, ref: str) -> bool:
        return self._path(user, ref).exists()

    def get(self, user: str, ref: str) -> str:
        try:
            data = self._path(user, ref).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            raise UnknownReferenceError(
                f"no original {ref} in {self._home}; check the reference and --home"
            ) from None
        except OSError as error:
            raise StoreError(f"cannot read {ref} in {self._root}: {error.strerror}") from error
        return verified(ref, data)

    def expand(self, user: str, reference: Reference) -> str:
        return reference.cut(self.get(user, reference.ref))

    def untouched_since(self, user: str, since: float) -> Iterator[tuple[str, int]]:
        """Each original that was last put before then, with its size."""
        for path in list(self._path(user, "ref").parents[1].glob("*/r*")):
            if (status := path.stat()).st_mtime < since:
                yield path.name, status.st_size

    def remove(self, user: str, ref: str, untouched_since: float) -> None:
        """Delete an original, unless it was put since. The folder stays, for `was_ever_used` to find."""
        path = self._path(user, ref)
        try:
            if path.exists() and path.stat().st_mtime < untouched_since:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"cannot delete {ref} in {self._root}: {error.strerror}") from error

    def _path(self, user: str, ref: str) -> Path:
        folder = (
            user if _PLAIN_NAME.fullmatch(user) else "@" + hashlib.sha256(to_bytes(user)).hexdigest()[:32]
        )
        return self._root / folder / ref[:2] / ref


def verified(ref: str, data: bytes) -> str:
    """Return an original as text, after checking it against its reference."""
    if ref_from_hash(data) != ref:
        raise StoreError(f"the original {ref} is damaged; run the tool that made it again")
    return to_text(data)
