"""What the graph answers. Paths are relative to the repository, with forward slashes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Symbol:
    """A name that a file defines, and its lines."""

    name: str
    kind: str  # a kind from scrimp.syntax, or key, table or column
    first_line: int
    last_line: int

    def span(self) -> str:
        return (
            f"{self.first_line}-{self.last_line}"
            if self.last_line > self.first_line
            else str(self.first_line)
        )


@dataclass(frozen=True, slots=True)
class Match:
    """A file that a query is about."""

    path: str
    score: float  # comparable within one ranking only
    why: str
    symbols: tuple[Symbol, ...]

    def lines(self) -> list[str]:
        """The reason, then each symbol with its place."""
        return [self.why, *(f"{each.span()}: {each.kind} {each.name}" for each in self.symbols)]


@dataclass(frozen=True, slots=True)
class Ranking:
    """The answer to a query, best file first."""

    matches: tuple[Match, ...]
    confident: bool  # the first file stands out enough to be suggested unasked


@dataclass(frozen=True, slots=True)
class NameUsage:
    """The graph around one name. Names are matched by spelling, not resolved."""

    defined: tuple[tuple[str, Symbol], ...]
    referenced_by: tuple[str, ...]
    imported_by: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class IndexSummary:
    """The size of an index."""

    files: int
    symbols: int
    references: int
    imports: int
    skipped: dict[str, int]  # by reason
