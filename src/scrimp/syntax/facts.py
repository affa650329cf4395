"""What is read from a file. Lines count from 1, by "\\n" alone, and ranges are inclusive."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    kind: str  # function, method, class, type, module, constant, macro or heading
    first_line: int  # decorators and attributes included
    last_line: int
    body_line: int  # the last line of the signature or header
    depth: int  # how many definitions enclose this one


@dataclass(frozen=True, slots=True)
class Outline:
    definitions: tuple[Definition, ...] = ()  # in file order, an outer one before those inside it
    references: tuple[str, ...] = ()  # names called, built or inherited from, each once
    imports: tuple[str, ...] = ()  # modules as written, without quotes, each once
