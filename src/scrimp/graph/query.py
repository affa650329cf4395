"""Read a few words or a whole issue: its terms, and the names and files that it points at."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from scrimp.core.errors import ScrimpError
from scrimp.graph.files import FileRole
from scrimp.graph.terms import IDENTIFIER, identifier_terms, terms_of
from scrimp.syntax.source import split_identifiers

MAX_CHARACTERS = 200_000
_MAX_ITEMS = 400  # of terms, of names and of paths
_TITLE_BONUS = 3.0
_TITLE_CHARACTERS = 300
_TITLE_TERMS = 3
_FEW_WORDS = 10

_TEMPLATE_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_WRITTEN_AS_CODE = re.compile(
    r"(?<=[.`:#])\w+|\b\w++(?=[(`]|(?:\.|::|#)\w)|\b(?=\w*?(?:_|[a-z][A-Z]))\w+|(?<=\w )[A-Z]\w+"
)
_MEMBER = re.compile(r"\b(\w++)(?:\.|::|#)(?=(\w+))")
_PATH = re.compile(r"""(?P<path>[\w./\\@-]++)(?P<frame>", line \d|:\d| in [\w<]+[(>]|\(\d+[,)])?""")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{0,7}$")
_ASKS_FOR = {
    FileRole.TEST: re.compile(r"\b(tests?|specs?)(\b|_)", re.IGNORECASE),
    FileRole.DOCS: re.compile(r"\b(docs?|documentation|readme|guide|changelog|examples?)\b", re.IGNORECASE),
    FileRole.DATA: re.compile(r"\b(json|ya?ml|toml|csv|tsv|sql|columns?|schema)\b|\[\]", re.IGNORECASE),
}


@dataclass(frozen=True, slots=True)
class Query:
    """What was read from a query's text."""

    terms: tuple[str, ...]  # in order
    weights: dict[str, float]  # by term
    spellings: dict[str, str]  # a term as the user wrote it
    title: tuple[str, ...]  # the terms of the first line
    names: dict[str, float]  # identifiers written as code, with a weight
    members: tuple[tuple[str, str], ...]  # two of those names, written as `Cart.total`
    paths: tuple[str, ...]
    frames: tuple[str, ...]  # paths in stack traces, innermost first
    wanted_roles: frozenset[FileRole]
    few_words: bool


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ScrimpError(f"the query is longer than {MAX_CHARACTERS:,} characters; give a shorter one")


def parse_query(text: str) -> Query:
    check_length(text)
    text = _TEMPLATE_COMMENT.sub(" ", text.removeprefix("\ufeff")).strip()
    title, prose = _title(text), _CODE_BLOCK.sub(" ", text)
    terms, title_terms = tuple(terms_of(text)), tuple(terms_of(title))
    names = _names(text, prose, title)
    few_words = len(text.split()) <= _FEW_WORDS
    paths, frames = _paths(text)
    return Query(
        terms=terms,
        weights=_weights(terms, set(terms_of(prose)), set(title_terms)),
        spellings=_spellings(text),
        title=title_terms,
        names=names,
        members=tuple(pair for pair in dict.fromkeys(_MEMBER.findall(prose)) if names.keys() >= set(pair)),
        paths=paths,
        frames=frames,
        wanted_roles=frozenset(role for role, asks in _ASKS_FOR.items() if few_words and asks.search(text)),
        few_words=few_words,
    )


def _title(text: str) -> str:
    """The first line, and the next ones too if it is only a greeting or a template's heading."""
    title = ""
    for line in text[:_TITLE_CHARACTERS].split("\n"):
        title += f"{line}\n"
        if len(terms_of(title)) >= _TITLE_TERMS:
            break
    return title


def _weights(terms: tuple[str, ...], prose: set[str], title: set[str]) -> dict[str, float]:
    """The title says what is wrong; pasted code and logs mostly say what else was around."""
    weights = {
        term: (1 + math.log(count)) * (1 if term in prose else 0.5) + _TITLE_BONUS * (term in title)
        for term, count in Counter(terms).items()
        if term in title or not term.isdigit()  # further down, most numbers are lines and versions
    }
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_ITEMS])


def _spellings(text: str) -> dict[str, str]:
    whole = list(dict.fromkeys(IDENTIFIER.findall(text)))
    words = [*split_identifiers(" ".join(whole)), *whole]
    return {terms[-1]: word for word in words if (terms := identifier_terms(word))}


def _names(text: str, prose: str, title: str) -> dict[str, float]:
    alone = [] if " " in text else IDENTIFIER.findall(text)[::-1]  # the whole query is a name
    in_title, in_prose = _WRITTEN_AS_CODE.findall(title), _WRITTEN_AS_CODE.findall(prose)
    names: dict[str, float] = {}
    for found, weight in ((alone, 1.0), (in_title, 0.3), (in_prose, 0.1)):
        for name in found:
            if len(names) < _MAX_ITEMS and identifier_terms(name) and not name.isdigit():
                names.setdefault(name, weight)
    return names


def _paths(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    named: list[str] = []
    frames: list[str] = []
    for found in _PATH.finditer(text):
        path = found["path"].replace("\\", "/").rstrip(".")
        if _FILE_NAME.search(path):
            (frames if found["frame"] else named).append(path)
    python = [path for path in frames if path.endswith(".py")]  # only Python prints the innermost last
    frames = python[::-1] + [path for path in frames if not path.endswith(".py")]
    return tuple(dict.fromkeys(named))[:_MAX_ITEMS], tuple(dict.fromkeys(frames))[:_MAX_ITEMS]
