"""Request bodies, for `--store-bodies`. A request mostly repeats the one before, and that is kept once.

A body is cut where its content says so, which an edit elsewhere does not move. The list of a body's
chunks is cut the same way, level upon level, so a longer conversation adds only its new chunks.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, bindparam, select

from scrimp.core.text import digest
from scrimp.store.database import StorePart, in_batches
from scrimp.store.errors import StoreError
from scrimp.store.schema import bodies, chunks

_BOUNDARY = re.compile(rb'[}\]], ?[{"]|[}\]],\r?\n')  # after a message, a block, a tool or a list of them
_LONG_TEXT = re.compile(rb'"[^"]{128}')
_LONG_PIECE = 1024
_KEY_BYTES = 16
_FAN_OUT = 8
_NAMED = (chunks.c.user == bindparam("user"), chunks.c.key.in_(bindparam("keys", expanding=True)))
_SELECT_KEYS = select(chunks.c.key).where(*_NAMED)
_SELECT_CHUNKS = select(chunks.c.key, chunks.c.height, chunks.c.data).where(*_NAMED)


class StoredBodies(NamedTuple):
    """One request, before and after scrimp's edits."""

    received: bytes  # from the agent
    sent: bytes  # to the provider


class _Chunk(NamedTuple):
    height: int
    data: bytes


class Bodies(StorePart):
    """Whole requests, as the agent sent them and as the provider got them."""

    def add(self, user: str, exchange_id: str, received: bytes, sent: bytes) -> None:
        """Store a request's two bodies, given without their content encoding."""
        tree: dict[bytes, _Chunk] = {}
        root = _add_chunks(received, tree)
        row = {"user": user, "exchange": exchange_id, "received": root}
        row["sent"] = root if sent == received else _add_chunks(sent, tree)
        with self._database.write() as connection:
            known = {bytes(found[0]) for found in _look_up(connection, _SELECT_KEYS, user, list(tree))}
            if new := [
                {"user": user, "key": key, "height": tree[key].height, "data": zlib.compress(tree[key].data)}
                for key in sorted(tree.keys() - known)
            ]:
                connection.execute(self._database.insert_new(chunks), new)
            connection.execute(self._database.insert_new(bodies), row)

    def get(self, user: str, exchange_id: str) -> StoredBodies | None:
        query = select(bodies.c.received, bodies.c.sent).filter_by(user=user, exchange=exchange_id)
        with self._database.read() as connection:
            roots = connection.execute(query).first()
            if roots is None:
                return None
            received = _read_body(connection, user, bytes(roots.received))
            same = roots.sent == roots.received
            return StoredBodies(
                received, received if same else _read_body(connection, user, bytes(roots.sent))
            )

    def exchange_ids(self, user: str) -> set[str]:
        with self._database.read() as connection:
            return set(connection.scalars(select(bodies.c.exchange).filter_by(user=user)))


def chunks_under(connection: Connection, user: str, roots: set[bytes]) -> set[bytes]:
    """The keys of every chunk that these bodies are made of."""
    found, level = set(roots), roots
    while level:
        rows = _look_up(connection, _SELECT_CHUNKS.where(chunks.c.height > 0), user, list(level))
        try:
            joined = b"".join(zlib.decompress(row.data) for row in rows)
        except zlib.error as error:
            raise StoreError("the store holds a damaged request body") from error
        level = set(_keys_in(joined)) - found
        found |= level
    return found


def _add_chunks(body: bytes, tree: dict[bytes, _Chunk]) -> bytes:
    """Add the body's chunks to `tree`, and return the key of its root."""
    height, pieces = 0, _cut_text(body)
    while True:
        keys = []
        for piece in pieces:
            keys.append(digest(str(height), piece))
            tree[keys[-1]] = _Chunk(height, piece)
        if len(keys) == 1:
            return keys[0]
        height, pieces = height + 1, _cut_keys(keys)


def _cut_text(body: bytes) -> list[bytes]:
    """Cut a body into chunks. A long piece stands alone; short ones run on until a checksum ends them."""
    cuts = {0, len(body)}
    for start, end in pairwise([0, *(found.end() for found in _BOUNDARY.finditer(body)), len(body)]):
        if end - start >= _LONG_PIECE:
            text = _LONG_TEXT.search(body, start, start + _LONG_PIECE)  # what precedes it may change
            cuts |= {start, text.start() if text else start, end}
        elif zlib.crc32(body[start:end]) % _FAN_OUT == 0:
            cuts.add(end)
    return [body[start:end] for start, end in pairwise(sorted(cuts))] or [b""]


def _cut_keys(keys: Sequence[bytes]) -> list[bytes]:
    cuts = [0]
    for index, key in enumerate(keys):
        if key[0] % _FAN_OUT == 0 and index - cuts[-1] >= 2:  # two or more, so that each level is shorter
            cuts.append(index)
    return [b"".join(keys[start:end]) for start, end in pairwise([*cuts, len(keys)])]


def _read_body(connection: Connection, user: str, root: bytes) -> bytes:
    keys = [root]
    while True:
        rows = _look_up(connection, _SELECT_CHUNKS, user, list(set(keys)))
        try:
            level = {bytes(key): _Chunk(height, zlib.decompress(data)) for key, height, data in rows}
            joined = b"".join(level[key].data for key in keys)
        except (KeyError, zlib.error) as error:
            raise StoreError("the store holds a damaged request body") from error
        if level[keys[0]].height == 0:
            return joined
        keys = _keys_in(joined)


def _keys_in(chunk: bytes) -> list[bytes]:
    return [chunk[start : start + _KEY_BYTES] for start in range(0, len(chunk), _KEY_BYTES)]


def _look_up(connection: Connection, query: Executable, user: str, keys: list[bytes]) -> Iterator[Any]:
    for batch in in_batches(keys):
        yield from connection.execute(query, {"user": user, "keys": batch})
