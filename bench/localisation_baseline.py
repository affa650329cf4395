"""Okapi BM25 over each file's path and text: the peer that the code graph is measured beside."""

import math
import re
from collections import Counter
from pathlib import Path

from scrimp.syntax.source import split_identifiers

K1, B = 1.2, 0.75
TESTS = re.compile(r"(^|/)(tests?/|test_)")


class BM25:
    """Reads Python files only. Every answer in the benchmark is one, so this favours the baseline."""

    def __init__(self, root: Path, code_aware: bool = False) -> None:
        self.code_aware = code_aware
        paths = sorted(file.relative_to(root).as_posix() for file in root.rglob("*.py"))
        self.files = {
            path: self.words(f"{path} {(root / path).read_text('utf-8', 'replace')}")
            for path in paths
            if not (code_aware and TESTS.search(path))
        }
        self.holders = Counter(word for counts in self.files.values() for word in counts)
        self.lengths = {path: counts.total() for path, counts in self.files.items()}

    def words(self, text: str) -> Counter[str]:
        return Counter(split_identifiers(text) if self.code_aware else re.findall(r"\w+", text.lower()))

    def rank(self, query: str) -> list[str]:
        worth = {
            word: count * math.log((len(self.files) + 1) / (self.holders[word] + 0.5))
            for word, count in self.words(query).items()
        }
        usual = sum(self.lengths.values()) / len(self.files)

        def score(path: str) -> float:
            counts, damping = self.files[path], K1 * (1 - B + B * self.lengths[path] / usual)
            return sum(
                worth[word] * counts[word] / (counts[word] + damping) for word in worth.keys() & counts
            )

        return sorted(self.files, key=score, reverse=True)
