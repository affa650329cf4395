"""A small job done for real, here and now: mend a bug put into a copy of Python's own `textwrap`.

The steps are scripted. What each tool prints is not.
"""

import difflib
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

TASK = "The wrapping tests fail: `shorten` keeps runs of spaces. Find the cause and fix it."
SUMMARY = "`shorten` split on single spaces, which kept the empty strings. All tests pass now."

_LIBRARY = Path(textwrap.__file__).parent
_RIGHT, _WRONG = "text.strip().split()", "text.strip().split(' ')"
_TESTS = """import unittest
import wrapping

TEXT = "Decide in dollars, never change what was already sent, and lose nothing."

class Wrapping(unittest.TestCase):
    def test_shorten_joins_runs_of_spaces(self):
        self.assertEqual(wrapping.shorten("one   two", width=20), "one two")

def fits(width):
    return lambda self: self.assertLessEqual(max(map(len, wrapping.wrap(TEXT, width))), width)

for width in range(5, 65):
    setattr(Wrapping, f"test_lines_fit_in_{width}_columns", fits(width))
"""


class Step(NamedTuple):
    """One tool call of the job, with its real output."""

    title: str
    tool: str
    arguments: dict[str, Any]
    output: str


def steps(project: Path) -> Iterator[Step]:
    source = project / "wrapping.py"
    broken = Path(textwrap.__file__).read_text(encoding="utf-8").replace(_RIGHT, _WRONG)
    source.write_text(broken, encoding="utf-8")
    (project / "test_wrapping.py").write_text(_TESTS, encoding="utf-8")

    yield _tested("run the tests", project)
    yield _searched("search for callers", "textwrap")
    yield _read("read wrapping.py", source)
    for name in ("shlex.py", "string.py"):
        if (_LIBRARY / name).exists():
            yield _read(f"read {name}, lines 1-120", _LIBRARY / name, limit=120)
    source.write_text(mended := broken.replace(_WRONG, _RIGHT), encoding="utf-8")
    edit = {"file_path": source.name, "old_string": _WRONG, "new_string": _RIGHT}
    yield Step("edit wrapping.py", "Edit", edit, "The file wrapping.py has been updated.")
    yield _read("read wrapping.py again", source)
    yield _tested("run the tests again", project)
    diff = difflib.unified_diff(broken.splitlines(True), mended.splitlines(True), source.name, source.name)
    yield Step("show the change", "Bash", {"command": "git diff"}, "".join(diff))


def _tested(title: str, project: Path) -> Step:
    command = [sys.executable, "-B", "-m", "unittest", "-v"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    return Step(title, "Bash", {"command": "python -m unittest -v"}, done.stderr)


def _searched(title: str, word: str) -> Step:
    hits = (
        f"{path.relative_to(_LIBRARY).as_posix()}:{number}:{line}\n"
        for path in sorted((*_LIBRARY.glob("*.py"), *_LIBRARY.glob("unittest/*.py")))
        for number, line in enumerate(path.read_text(encoding="utf-8", errors="replace").splitlines(), 1)
        if word in line.lower()
    )
    return Step(title, "Bash", {"command": f"grep -rin {word} ."}, "".join(hits))


def _read(title: str, path: Path, limit: int | None = None) -> Step:
    lines = path.read_text(encoding="utf-8").splitlines()[:limit]
    numbered = "".join(f"{number}\t{line}\n" for number, line in enumerate(lines, 1))
    return Step(title, "Read", {"file_path": path.name} | ({"limit": limit} if limit else {}), numbered)
