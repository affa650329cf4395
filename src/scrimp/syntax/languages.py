"""The languages that are understood. To add one, add a row here and a file under queries/."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Grammar:
    module: str
    queries: tuple[str, ...]
    entry: str = "language"


GRAMMARS = {
    "python": Grammar("tree_sitter_python", ("python",)),
    "javascript": Grammar("tree_sitter_javascript", ("javascript",)),
    "typescript": Grammar("tree_sitter_typescript", ("javascript", "typescript"), "language_typescript"),
    "tsx": Grammar("tree_sitter_typescript", ("javascript", "typescript"), "language_tsx"),
    "go": Grammar("tree_sitter_go", ("go",)),
    "rust": Grammar("tree_sitter_rust", ("rust",)),
    "java": Grammar("tree_sitter_java", ("java",)),
    "c": Grammar("tree_sitter_c", ("c",)),
    "cpp": Grammar("tree_sitter_cpp", ("c", "cpp")),
}

_SUFFIXES = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    "cpp": "h cc cpp cxx hh hpp hxx",  # a .h file may be either, and the C++ grammar reads both
    "markdown": "md markdown mdx",
    "rst": "rst",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES.get(suffix.lower()) if dot else None
