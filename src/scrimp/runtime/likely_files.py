"""The files that the latest user turn is about, from the code graph, without holding a request up."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from scrimp.core.features import Feature
from scrimp.core.home import graph_file
from scrimp.core.runs import LOCAL_USER
from scrimp.routing.prompts import typed_words
from scrimp.slots.view import View

log = logging.getLogger(__name__)

_MOST_FILES = 10
_LIKELY_FILES = 3
_REMEMBERED_TURNS = 256
# Only a note that will be sent is worth a wait. A late answer still serves the rest of the turn.
_SECONDS_IF_APPLIED, _SECONDS_OTHERWISE = 1.5, 0.03


@dataclass
class _Answer:
    paths: Sequence[str] = ()
    ready: threading.Event = field(default_factory=threading.Event)
    asked: threading.Lock = field(default_factory=threading.Lock)  # taken once, for good


class LikelyFiles:
    """An index is built or refreshed only for a run that applies `context`, and then in the background."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._answer_for = lru_cache(_REMEMBERED_TURNS)(lambda project, turn: _Answer())
        self._indexing = threading.Lock()

    def __call__(self, view: View) -> Sequence[str]:
        # Another user's folder is on another machine.
        if not view.run.project or not view.history.turns or view.run.user != LOCAL_USER:
            return ()
        answer = self._answer_for(view.run.project, view.history.turns[-1].key)
        if answer.asked.acquire(blocking=False):
            self._ask(view, answer)
        return best_of(answer.paths, view)

    def _ask(self, view: View, answer: _Answer) -> None:
        project, is_applied = Path(view.run.project), Feature.CONTEXT in view.applied
        may_index = is_applied and _is_a_project(project)
        has_index = graph_file(self._home, project.resolve()).is_file()
        if has_index or may_index:
            work = project, task_of(view), answer, may_index
            threading.Thread(target=self._work, args=work, name="likely files", daemon=True).start()
        if has_index:
            answer.ready.wait(_SECONDS_IF_APPLIED if is_applied else _SECONDS_OTHERWISE)

    def _work(self, project: Path, task: str, answer: _Answer, may_index: bool) -> None:
        try:
            answer.paths = confident_files(project, self._home, task)
            answer.ready.set()
            if may_index and self._refresh(project):
                answer.paths = confident_files(project, self._home, task)
        except Exception as error:  # noqa: BLE001 - fail open; its message may quote the task
            log.warning("the code graph gave no answer: %s", type(error).__name__)
            answer.ready.set()

    def _refresh(self, project: Path) -> bool:
        """Whether anything changed. One job at a time; a turn that finds it taken goes without."""
        from scrimp.graph import refresh_graph

        if not self._indexing.acquire(blocking=False):
            return False
        try:
            return refresh_graph(project, self._home) > 0
        finally:
            self._indexing.release()


def task_of(view: View) -> str:
    turns = view.history.turns
    return typed_words(view.history.messages[turns[-1].index].texts) if turns else ""


def confident_files(project: Path, home: Path, task: str) -> list[str]:
    """From the index as it stands. A file that has gone since is left out."""
    from scrimp.graph import find_graph  # numpy and the parsers

    if not task or not (graph := find_graph(project, home)):
        return []
    with graph:
        ranking = graph.rank(task, _MOST_FILES)
    return [match.path for match in ranking.matches if ranking.confident and (project / match.path).is_file()]


def best_of(paths: Sequence[str], view: View) -> Sequence[str]:
    return paths[: max(_LIKELY_FILES, view.settings.context.files)]


def _is_a_project(folder: Path) -> bool:
    """Not the user's whole home, nor anything above it."""
    return folder.is_absolute() and folder.is_dir() and not Path.home().is_relative_to(folder)
