"""Each encoding is decoded whole, wherever the stream is cut, and in pieces of bounded size."""

import random

import pytest

from scrimp.providers.compression import StreamDecoder, UndecodableError, decode, encode, zstd

ENCODINGS = ["gzip", "deflate", "zstd", "br"]
TEXT = random.Random(0).randbytes(50_000) + b" " * 8 * 2**20 + random.Random(1).randbytes(50_000)


@pytest.mark.parametrize("step", [7, 10**9])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_stream_comes_back_whole_in_small_pieces(encoding, step):
    packed, decoder = encode(TEXT, encoding), StreamDecoder(encoding)
    pieces = [piece for at in range(0, len(packed), step) for piece in decoder.feed(packed[at : at + step])]
    assert b"".join(pieces) == TEXT and max(map(len, pieces)) <= 2 * 2**20


def test_zstd_frames_are_joined():
    assert (
        decode(zstd.compress(b"x" * 2**20) + zstd.compress(b"") + zstd.compress(b"y"), "zstd")[-2:] == b"xy"
    )


@pytest.mark.parametrize("encoding", [*ENCODINGS, "lzma"])
def test_what_is_not_in_its_encoding_is_an_error(encoding):
    with pytest.raises(UndecodableError):
        decode(b"not compressed at all", encoding)
