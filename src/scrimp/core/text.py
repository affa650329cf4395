"""Text as agents really send it: any code point, lone surrogates included."""

import hashlib
import string


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def digest(*parts: str | bytes) -> bytes:
    """Stored keys are made of this, so it can never change."""
    state = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = to_bytes(part) if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "big"))
        state.update(data)
    return state.digest()


def sanitize(value: object, longest: int = 120) -> str:
    """A name from outside, made safe for a database column."""
    text = value[:longest] if isinstance(value, str) else ""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _mask(members: str) -> bytes:
    return bytes(ord("x") if chr(byte) in members else ord(".") for byte in range(256))


_LOWER, _UPPER = _mask(string.ascii_lowercase), _mask(string.ascii_uppercase)
_DIGIT, _MARK, _BREAK = _mask(string.digits), _mask(string.punctuation), _mask("\n\t")
_ASCII = bytes(range(128))
_SAMPLE = 200_000


def estimate_tokens(text: str) -> int:
    """Counts the pieces that a BPE vocabulary tends to keep whole: words, numbers, marks and indents.

    Vocabularies differ by a factor, so figures in dollars are scaled to the provider's own count.
    """
    if len(text) > _SAMPLE:
        return estimate_tokens(text[:_SAMPLE]) * len(text) // _SAMPLE
    data = b" " + to_bytes(text)
    digits, marks = data.translate(_DIGIT), data.translate(_MARK)
    return (
        data.translate(_LOWER).count(b".x")
        + data.translate(_UPPER).count(b"xxx")
        + digits.count(b".x")
        + digits.count(b"xxxx")
        + marks.count(b".x")
        + marks.count(b"xxxx")
        + data.translate(_BREAK).count(b".x")
        + len(data.translate(None, _ASCII)) // 3
    )
