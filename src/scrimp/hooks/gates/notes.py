"""The `notes` gate: name the project's Markdown notes that matter to a prompt. They are never pasted."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path

from scrimp.core.questions import Choice, Judge
from scrimp.features.relevance import Rules
from scrimp.hooks.gates.checks import CheckResult, Gate, GateReason, act, decline, listed

_FOLDERS = ("docs", "doc", "notes", "thoughts", "adr", "plans", "specs")
# Agents load the first three by themselves.
_NOTE = re.compile(
    rf"(?!(.*/)?(CLAUDE|AGENTS|GEMINI|CHANGELOG)(\.local)?\.md$)(({'|'.join(_FOLDERS)})/.+|[^/]+)\.md"
)
_MAX_FOLDERS, _MAX_NOTES = 200, 300
_OPENING = 600  # characters of a note that are scored
_MAX_NAMED, _SHORTLIST = 2, 8
_MIN_SCORE = 0.8


def check_notes(
    prompt: str, openings: Mapping[str, str], known: Collection[str], judge: Judge | None = None
) -> tuple[CheckResult, list[str]]:
    """Choose notes by the words that they share with the prompt; a judge, if given, must agree."""
    texts = {path: f"{path} {text[:_OPENING].strip()}" for path, text in openings.items()}
    scores = dict(zip(texts, Rules().scores(prompt, list(texts.values())), strict=True))
    fresh = [path for path in texts if is_news(path, prompt, known)]
    ranked = sorted(fresh, key=lambda path: scores[path], reverse=True)[:_SHORTLIST]
    strong = [path for path in ranked if scores[path] >= _MIN_SCORE]
    if judge and strong and len(ranked) > 1:
        # Numbers for labels, since the judge records them.
        options = {str(at): texts[path] for at, path in enumerate(ranked)}
        question = Choice("Which note bears on the request?", options)
        answer = judge.ask(prompt, {Gate.NOTES.value: question})[Gate.NOTES]
        if not answer.abstained:
            agreed = [path for path in strong if answer.clears() and path == ranked[int(answer.choice)]]
            return _naming(agreed, len(fresh)).by_judge(answer), agreed
    return _naming(strong[:_MAX_NAMED], len(fresh)), strong[:_MAX_NAMED]


def is_note(path: str) -> bool:
    return bool(_NOTE.fullmatch(path))


def is_news(path: str, prompt: str, known: Collection[str]) -> bool:
    return path not in known and path.rpartition("/")[2] not in prompt


def read_notes(project: Path) -> dict[str, str]:
    """Return the opening of each note, by its path in the project. Links are not followed."""
    openings = {}
    for path in islice(_note_files(project), _MAX_NOTES):
        with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            openings[path.relative_to(project).as_posix()] = file.read(_OPENING)
    return openings


def _naming(paths: list[str], candidates: int) -> CheckResult:
    if not paths:
        return decline(Gate.NOTES, GateReason.NONE_RELEVANT, candidates=candidates)
    message = f"these notes of the project may bear on the request: {listed(paths)}."
    return act(Gate.NOTES, "name", GateReason.RELEVANT, message, candidates=candidates, named=len(paths))


def _note_files(project: Path) -> Iterator[Path]:
    folders = [project]
    for folder in islice(folders, _MAX_FOLDERS):
        with contextlib.suppress(OSError):
            for path in sorted(folder.iterdir()):
                name = path.relative_to(project).as_posix()
                if path.is_symlink():
                    continue
                if is_note(name) and path.is_file():
                    yield path
                elif is_note(f"{name}/a.md") and path.is_dir():
                    folders.append(path)
