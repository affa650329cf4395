"""HTTP content encodings, decoded under a cap."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_BODY_BYTES = 64 * 1024 * 1024
_MAX_PIECE_BYTES = 1024 * 1024
_INPUT_STEP = 16 * 1024  # a decompressor copies all the input that it has not used, after each piece
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class TooLargeError(Exception):
    """The decoded body is past its cap."""


class UndecodableError(Exception):
    """The encoding is unknown, or the data is not in it."""


class StreamDecoder:
    """Decodes a stream piece by piece, so that a small input cannot claim much memory."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding.strip().lower() or "identity"
        if self._encoding not in _DECODERS:
            raise UndecodableError(f"unknown content encoding {encoding!r}")
        self._pieces = _DECODERS[self._encoding]()

    def feed(self, data: bytes) -> Iterator[bytes]:
        try:
            yield from self._pieces(data)
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise UndecodableError(f"the body is not valid {self._encoding}") from error


class _Zlib:
    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB)

    def __call__(self, whole: bytes) -> Iterator[bytes]:
        for data in _steps(whole):
            piece = b""
            while data or len(piece) == _MAX_PIECE_BYTES:
                yield (piece := self._member.decompress(data, _MAX_PIECE_BYTES))
                data = self._member.unconsumed_tail
                if self._member.eof:
                    data, self._member = self._member.unused_data, zlib.decompressobj(_GZIP_OR_ZLIB)


class _Zstd:
    def __init__(self) -> None:
        self._frame = zstd.ZstdDecompressor()

    def __call__(self, whole: bytes) -> Iterator[bytes]:
        for data in _steps(whole):
            while data or not self._frame.needs_input:
                yield self._frame.decompress(data, _MAX_PIECE_BYTES)
                data = b""
                if self._frame.eof:
                    data, self._frame = self._frame.unused_data, zstd.ZstdDecompressor()


class _Brotli:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while piece := self._stream.process(data, output_buffer_limit=_MAX_PIECE_BYTES):
            yield piece
            data = b""


_DECODERS: dict[str, Callable[[], Callable[[bytes], Iterable[bytes]]]] = {
    "identity": lambda: lambda data: (data,),
    "gzip": _Zlib,
    "deflate": _Zlib,
    "zstd": _Zstd,
    "br": _Brotli,
}


def _steps(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _INPUT_STEP] for start in range(0, len(data), _INPUT_STEP))


def decode(body: bytes, encoding: str, limit: int = MAX_BODY_BYTES) -> bytes:
    pieces, size = [], 0
    for piece in StreamDecoder(encoding).feed(body):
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
            return zstd.compress(body)
        case "br":
            return bytes(brotli.compress(body, quality=1))
    return body
