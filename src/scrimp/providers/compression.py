"""HTTP content encodings, decoded under a cap."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Callable, Iterator

import brotli
import zstandard

LARGEST_BODY = 64 * 1024 * 1024
_STEP = 1024 * 1024
# zstd cannot cap its output, but a block takes 4 bytes at least and gives 128 KiB at most.
_ZSTD_INPUT_STEP = 256
_ZLIB_INPUT_STEP = 16 * 1024  # zlib copies all the input that it has not used, after each piece


class TooLargeError(Exception):
    """The decoded body is past its cap."""


class UndecodableError(Exception):
    """The encoding is unknown, or the data is not in it."""


class Inflater:
    """Decodes a stream piece by piece, so that a small input cannot claim much memory."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding.strip().lower() or "identity"
        steps: dict[str, Callable[[bytes], Iterator[bytes]]] = {
            "identity": lambda data: iter((data,)),
            "gzip": self._zlib_steps,
            "deflate": self._zlib_steps,
            "zstd": self._zstd_steps,
            "br": self._brotli_steps,
        }
        if self._encoding not in steps:
            raise UndecodableError(f"unknown content encoding {encoding!r}")
        self._steps = steps[self._encoding]
        self._zlib = self._new_zlib() if self._encoding in ("gzip", "deflate") else None
        self._zstd = self._new_zstd() if self._encoding == "zstd" else None
        self._brotli = brotli.Decompressor() if self._encoding == "br" else None

    def feed(self, data: bytes) -> Iterator[bytes]:
        try:
            yield from self._steps(data)
        except (zlib.error, zstandard.ZstdError, brotli.error) as error:
            raise UndecodableError(f"the body is not valid {self._encoding}") from error

    @staticmethod
    def _new_zlib() -> zlib._Decompress:
        return zlib.decompressobj(zlib.MAX_WBITS | 32)

    @staticmethod
    def _new_zstd() -> zstandard.ZstdDecompressionObj:
        return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    def _zlib_steps(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _ZLIB_INPUT_STEP):
            yield from self._zlib_pieces(data[start : start + _ZLIB_INPUT_STEP])

    def _zlib_pieces(self, data: bytes) -> Iterator[bytes]:
        assert self._zlib
        while True:
            piece = self._zlib.decompress(data, _STEP)
            yield piece
            data = self._zlib.unconsumed_tail
            if self._zlib.eof:
                data, self._zlib = self._zlib.unused_data, self._new_zlib()
            if not data and len(piece) < _STEP:
                return

    def _zstd_steps(self, data: bytes) -> Iterator[bytes]:
        assert self._zstd
        for start in range(0, len(data), _ZSTD_INPUT_STEP):
            yield self._zstd.decompress(data[start : start + _ZSTD_INPUT_STEP])

    def _brotli_steps(self, data: bytes) -> Iterator[bytes]:
        assert self._brotli
        while piece := self._brotli.process(data, output_buffer_limit=_STEP):
            yield piece
            data = b""


def decode(body: bytes, encoding: str, limit: int = LARGEST_BODY) -> bytes:
    pieces, size = [], 0
    for piece in Inflater(encoding).feed(body):
        size += len(piece)
        if size > limit:
            raise TooLargeError(f"the body is over {limit // 2**20} MiB when decoded")
        pieces.append(piece)
    return b"".join(pieces)


def encode(body: bytes, encoding: str) -> bytes:
    match encoding.strip().lower():
        case "gzip":
            return gzip.compress(body, compresslevel=1, mtime=0)
        case "deflate":
            return zlib.compress(body, level=1)
        case "zstd":
            return zstandard.compress(body)
        case "br":
            return bytes(brotli.compress(body, quality=1))
    return body
