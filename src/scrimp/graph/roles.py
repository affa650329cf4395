"""What a file is for, judged from its path."""

from __future__ import annotations

import re
from enum import StrEnum

from scrimp.syntax.source import language_of


class Role(StrEnum):
    SOURCE = "source"
    TEST = "test"
    DOCS = "docs"
    DATA = "data"
    BORROWED = "borrowed"  # vendored or generated: changed elsewhere


# Languages with no grammar here. Their words are indexed all the same.
_OTHER_SOURCE = re.compile(
    r"(\.(rb|php|kts?|scala|swift|cs|fs|mm?|dart|lua|p[lm]|r|jl|exs?|erl|hs|mli?|clj[sc]?|zig|nim|groovy|gradle"
    r"|sh|bash|zsh|ps1|pyx|pxd|cu|f90|sol|vue|svelte|astro|proto|graphql|tf|nix|cmake|mk|html?|jinja2?|j2|erb"
    r"|s?css|less)|(^|/)(makefile|dockerfile|justfile|rakefile|gemfile|cmakelists\.txt))$",
    re.IGNORECASE,
)
_PROSE = re.compile(r"(\.(md|mdx|markdown|rst|txt|adoc|tex)|(^|/)(readme|changes|changelog))$", re.IGNORECASE)
_BORROWED = re.compile(
    r"(^|/)(_?vendor(ed)?|third_?party|extern(als?)?|site-packages|[^/]+\.(egg|dist)-info)/|^(dist|build)/"
    r"|(\.pb\.\w+|_pb2\.pyi?|[._]generated\.\w+|-lock\.\w+)$"
)
_TEST = re.compile(
    r"(^|/)(tests|__tests__|__mocks__|testdata|fixtures|e2e)/|^(test|testing|spec)/"
    r"|/test/.*(?<!\.py)$"  # a Python package called test is often a library, and its tests say so by name
    r"|(^|/)(test_[^/]*|conftest\.py)$|([._](test|spec)|[a-z]Tests?)\.\w+$"
)
_DOCS = re.compile(r"(^|/)(docs?|examples?)/|^(samples?|tutorials?|galleries|benchmarks?)/")
_JAVA_PACKAGE = re.compile(r"(?<=src/main/).*/")  # com/example is a namespace, not a folder of examples


def is_source(path: str) -> bool:
    return language_of(path) not in (None, "markdown", "rst") or bool(_OTHER_SOURCE.search(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def role_of(path: str) -> Role:
    path = _JAVA_PACKAGE.sub("", path)
    for pattern, role in ((_BORROWED, Role.BORROWED), (_TEST, Role.TEST), (_DOCS, Role.DOCS)):
        if pattern.search(path):
            return role
    return Role.SOURCE if is_source(path) else Role.DOCS if is_prose(path) else Role.DATA
