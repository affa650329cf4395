"""References to stored originals: `REF`, or `REF:A-B` for some of its lines."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from scrimp.core.errors import ScrimpError

# A letter keeps it from reading as a number; digits are the cheapest symbols for a model to copy.
REF_PATTERN = r"r\d{15}"
RECALL_CALL = re.compile(r"scrimp[ _]+recall\b")  # in a tool's name, a script or a shell command
_REFERENCE = re.compile(r"([A-Za-z0-9]{1,64})(?::([0-9]{1,9})(-([0-9]{1,9})?)?)?")


class UnknownReferenceError(ScrimpError):
    """Nothing is stored under the reference."""


def ref_from_hash(original: bytes) -> str:
    """Equal texts share a reference. Should two different ones ever meet, the second is left whole."""
    return f"r{int.from_bytes(hashlib.sha256(original).digest()[:8], 'big') % 10**15:015d}"


def split_lines(text: str) -> list[str]:
    """Only a line feed ends a line. A final one starts no further line."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


class Reference(NamedTuple):
    ref: str
    first: int | None = None
    last: int | None = None

    @classmethod
    def parse(cls, typed: str) -> Reference:
        match = _REFERENCE.fullmatch(typed.strip())
        if not match:
            raise ScrimpError(f"{typed[:80]!r} is not a reference; write REF or REF:FIRST-LAST")
        ref, first, dash, last = match.groups()
        if first is None:
            return cls(ref)
        reference = cls(ref, int(first), int(last) if last else None if dash else int(first))
        if int(first) < 1 or (reference.last is not None and reference.last < int(first)):
            raise ScrimpError(f"{typed} is an empty range; lines count from 1, and FIRST comes before LAST")
        return reference

    def cut(self, text: str) -> str:
        """The lines named, with their own endings. A range may run past the end, but not start there."""
        if self.first is None:
            return text
        lines = split_lines(text)
        if self.first > len(lines):
            raise ScrimpError(
                f"{self.ref} has only {len(lines)} lines; ask for a range within 1-{len(lines)}"
            )
        ends_open = (self.last is None or self.last >= len(lines)) and not text.endswith("\n")
        return "\n".join(lines[self.first - 1 : self.last]) + ("" if ends_open else "\n")

    def grep(self, text: str, pattern: str) -> str:
        """The matching lines, each after its number. A pattern matches as plain text or as a regex."""
        try:
            regex = re.compile(pattern)
        except (re.error, RecursionError, OverflowError):
            regex = re.compile(re.escape(pattern))
        numbered = enumerate(split_lines(self.cut(text)), self.first or 1)
        return "".join(f"{n}:{line}\n" for n, line in numbered if pattern in line or regex.search(line))
