"""What the conversation is about just now, so that a codec can keep it in view."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse

from scrimp.syntax.source import split_identifiers

_WORD = re.compile(r"[A-Za-z_][\w-]{2,80}(?:\.\w{1,8})?")
_NAME = re.compile(r"[A-Za-z_][\w.-]{3,80}\w", re.ASCII)
_PROSE = re.compile(r"[A-Za-z][a-z-]+|[A-Z-]+")
_QUOTED = re.compile(r"""(?<!\w)(["'`])(\w[^"'`\n]{2,60})\1""")
_TEST_FILE = re.compile(r"(^|[/_.-])(tests?|specs?|__tests__|fixtures?|testdata)[/_.]")
_LIBRARY_FILE = re.compile(r"node_modules|site-packages|/vendor/|/pkg/mod/|/\.cargo/|/dist/")
_FILE_NAME = re.compile(r"\.(go|[jt]sx?|py|rs|java|[ch](pp)?|rb|sh|md|json|ya?ml|toml|sql|mod)$")
_MAX_TEXT_LENGTH = 20_000


def names_in(text: str) -> set[str]:
    """Identifiers and file names, as against prose."""
    return set(filterfalse(_PROSE.fullmatch, set(_NAME.findall(text))))


@dataclass(frozen=True, eq=False)
class Focus:
    """The words and files that matter to the task."""

    task: str = ""  # the user's first and latest words
    recent: str = ""  # what the model has said and asked for lately
    edited_files: frozenset[str] = frozenset()  # by base name
    likely_files: frozenset[str] = frozenset()  # by base name, as the code graph ranks them

    def is_named_by_user(self, name: str) -> bool:
        return name in self._task_words

    @cached_property
    def task_terms(self) -> frozenset[str]:
        """The identifiers, file names and quoted phrases of the task."""
        task = self.task[-_MAX_TEXT_LENGTH:]
        return frozenset([*names_in(task), *(quoted for _, quoted in _QUOTED.findall(task))])

    def is_named_lately(self, name: str) -> bool:
        return name in self._recent_words

    def is_about(self, path: str) -> bool:
        name = base_name(path)
        return name in self.edited_files or name in self.likely_files or self.is_named_by_user(name)

    def overlap(self, name: str) -> float:
        """The share of an identifier's parts that the task or the recent turns use."""
        parts = {part.lower() for part in split_identifiers(name) if len(part) > 2}
        return len(parts & self._parts) / len(parts) if parts else 0.0

    def mentions(self, names: Iterable[str]) -> int:
        return sum(name in self._task_words or name in self._recent_words for name in names)

    @cached_property
    def _task_words(self) -> frozenset[str]:
        return _words(self.task)

    @cached_property
    def _recent_words(self) -> frozenset[str]:
        return _words(self.recent)

    @cached_property
    def _parts(self) -> frozenset[str]:
        words = " ".join(self._task_words | self._recent_words)
        return frozenset(part.lower() for part in split_identifiers(words))


def _words(text: str) -> frozenset[str]:
    words = _WORD.findall(text[-_MAX_TEXT_LENGTH:])
    return frozenset(words).union(part for word in words if "." in word for part in word.split("."))


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_library_file(path: str) -> bool:
    return bool(_LIBRARY_FILE.search(path))


def is_file_name(name: str) -> bool:
    return bool(_FILE_NAME.search(name))
