"""The names that a result brings into the conversation, and how likely each is to be used."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from scrimp.codecs.focus import Focus, is_file_name, is_library_file, is_test_file, names_in
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, hit_path
from scrimp.core.linear import log_scale

Unseen = Callable[[set[str]], set[str]]

_MAX_LINE_LENGTH = 20_000
_MAX_LINES = 3000  # of a longer result, only so many are searched, spread evenly
_MAX_NAMES = 1500
_MAX_SERIES_LENGTH = 12
_NUMBER = re.compile(r"\d+")
_DEFINES = re.compile(r"\b(func|def|class|type|interface|struct|enum|fn|function|const|export)\b")


class NewNames:
    def __init__(self, reading: Reading, focus: Focus, lines: Iterable[int], unseen: Unseen) -> None:
        self._reading, self._focus = reading, focus
        indexes = sorted(lines)
        self.is_sampled = len(indexes) > _MAX_LINES
        found = {
            at: names_in(reading.content[at][:_MAX_LINE_LENGTH])
            for at in indexes[:: len(indexes) // _MAX_LINES + 1]
        }
        everything = set().union(*found.values())
        new = _without_series(unseen(everything))
        self.on_line = {at: names & new for at, names in found.items()}
        self._counts = Counter(name for names in self.on_line.values() for name in sorted(names))
        self.first_line = {name: at for at, names in reversed(self.on_line.items()) for name in names}

    def measures(self) -> Iterator[tuple[str, dict[str, float]]]:
        reading, common = self._reading, self._common
        for name, count in list(self._counts.items())[:_MAX_NAMES]:
            at = self.first_line[name]
            line = reading.content[at]
            path = reading.whole_file or hit_path(line[:500])
            overlap, before = self._focus.overlap(name), line[: line.find(name)][-200:]
            own = {
                "overlap": overlap,
                "full_overlap": overlap == 1,
                "count": log_scale(count - 1, 20),
                "length": log_scale(len(name), 60),
                "is_asked": any(word in name.lower() for word in self._asked),
                "is_file": is_file_name(name),
                "is_dotted": "." in name,
                "has_hyphen": "-" in name,
                "is_id": sum(map(str.isdigit, name)) >= 3,
                "is_capital": name[0].isupper(),
                "is_constant": name.isupper(),
                "is_test": name[:4].lower() == "test" or is_test_file(name),
                "is_defined": bool(_DEFINES.search(before[-40:])),
                "is_called": f"{name}(" in line,
                "in_test": is_test_file(path),
                "in_library": is_library_file(path),
                "in_focus": bool(path) and self._focus.is_about(path),
                "line_length": log_scale(len(line) / 100, 50),
                "position": at / len(reading.lines),
            }
            yield name, common | {key: float(value) for key, value in own.items() if value}

    @cached_property
    def _asked(self) -> list[str]:
        """The words of the command: a search's pattern among them."""
        words = re.findall(r"[a-z]{5,}", " ".join(self._reading.intent.commands).lower())
        return list(dict.fromkeys(words))[:20]

    @property
    def _common(self) -> dict[str, float]:
        kinds = self._reading.intent.kinds
        return {"crowd": log_scale(len(self._counts), _MAX_NAMES)} | {
            f"from_{kind}": 1.0 for kind in Kind if kind in kinds
        }


def _without_series(names: set[str]) -> set[str]:
    """Of many names that differ only in their numbers, a few say all that there is to say."""
    series = defaultdict(list)
    for name in names:
        series[_NUMBER.sub("0", name)].append(name)
    return {
        name
        for alike in series.values()
        for name in (alike if len(alike) <= _MAX_SERIES_LENGTH else [min(alike)])
    }
