"""`context`: tell the model which files a new turn is probably about, where the code graph is confident."""

import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from scrimp.codecs.focus import base_name
from scrimp.core.exchanges import RequestKind
from scrimp.core.features import Feature
from scrimp.core.home import graph_file
from scrimp.core.references import ref_from_hash
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.core.turns import typed_words
from scrimp.engine.context import Context, RequestContext
from scrimp.engine.history import TurnEntry
from scrimp.engine.planner import Edit, Option, Proposal, Reason
from scrimp.engine.slot import Slot
from scrimp.features.services import Services

log = logging.getLogger(__name__)

# That a confident ranking has a file to be changed among its first one, two, or more. The ends are the
# lowest that `bench/localisation.py` measures.
_HITS = (0.68, 0.78, 0.87)
_OPENS_BY_SEARCHING = 0.39  # of recorded turns that read a file, by `bench/turns.py`
_HEEDED = 0.5  # assumed: no recording holds a turn with and without a note
_WRONG_READ_TOKENS = 1500
_MAX_PATH_LENGTH = 200
_MAX_FILES = 10
_LIKELY_FILES = 3
_MAX_CACHED_TURNS = 256
# Only a note that will be sent is worth a wait. A late answer still serves the rest of the turn.
_SECONDS_IF_APPLIED, _SECONDS_OTHERWISE = 1.5, 0.03


class LikelyFilesSlot(Slot):
    feature = Feature.CONTEXT

    def propose(self, context: RequestContext, earlier: Sequence[Proposal]) -> Iterator[Proposal]:
        turn = context.new_turn
        if turn is None or context.kind is not RequestKind.TURN:
            return
        paths = [path for path in context.likely_files if _is_plain(path)][: context.settings.context.files]
        if not paths:
            return
        if not context.conversation.can_append_to(turn.index):
            yield Proposal(self.feature, turn, reason=Reason.UNSUPPORTED)
        elif _is_known(context, turn, paths[0]):
            yield Proposal(self.feature, turn, reason=Reason.ALREADY_KNOWN)
        else:
            options = [_option(context, paths[:count]) for count in range(1, len(paths) + 1)]
            yield Proposal(self.feature, turn, options, decider="graph")


def build(services: Services) -> Slot:
    return LikelyFilesSlot()


def _is_plain(path: str) -> bool:
    """A file's name comes from the repository, and must not be able to close the note or add to it."""
    return len(path) <= _MAX_PATH_LENGTH and path.isprintable() and not set(path) & set("<>")


def _is_known(context: RequestContext, turn: TurnEntry, path: str) -> bool:
    """The user named it, an earlier note did, or the model has had it open."""
    name, history = base_name(path), context.history
    opened = (one for entry in history.results for one in entry.intent.paths)
    noted = any(earlier.pin and path in earlier.pin.note_of(Feature.CONTEXT) for earlier in history.turns)
    return name in turn.words or noted or name in history.edited_files or name in map(base_name, opened)


def _option(context: RequestContext, paths: list[str]) -> Option:
    listed = "".join(f"- {path}\n" for path in paths)
    note = (
        "<system-reminder>\nA local index ranks these files as likely to matter for this request. "
        f"It may be wrong.\n{listed}</system-reminder>"
    )
    costs, tokens = context.costs, estimate_tokens(note)
    hit = _HITS[min(len(paths), len(_HITS)) - 1]
    gain = hit * _OPENS_BY_SEARCHING * costs.step
    loss = (1 - hit) * costs.recovery(_WRONG_READ_TOKENS)
    value = _HEEDED * (gain - loss) - tokens * costs.lifetime_cost
    ref = ref_from_hash(to_bytes(note))
    edit = Edit(-tokens, {}, {}, {ref: note}, ref, note)
    name = f"name {len(paths)} {'file' if len(paths) == 1 else 'files'}"
    return Option(name, -tokens, value, lambda: edit, 1 - hit, {"files": len(paths)})


@dataclass
class _Answer:
    paths: Sequence[str] = ()
    ready: threading.Event = field(default_factory=threading.Event)
    asked: threading.Lock = field(default_factory=threading.Lock)  # taken once, for good


class LikelyFiles:
    """Finds a turn's likely files. Only a run that applies `context` builds an index, in the background."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._answer_for = lru_cache(_MAX_CACHED_TURNS)(lambda project, turn: _Answer())
        self._indexing = threading.Lock()

    def __call__(self, context: Context) -> Sequence[str]:
        # Another user's folder is on another machine.
        if not context.run.project or not context.history.turns or context.run.user != LOCAL_USER:
            return ()
        answer = self._answer_for(context.run.project, context.history.turns[-1].key)
        if answer.asked.acquire(blocking=False):
            self._ask(context, answer)
        return best_of(answer.paths, context)

    def _ask(self, context: Context, answer: _Answer) -> None:
        project, is_applied = Path(context.run.project), Feature.CONTEXT in context.applied
        may_index = is_applied and _is_a_project(project)
        has_index = graph_file(self._home, project.resolve()).is_file()
        if has_index or may_index:
            work = project, task_of(context), answer, may_index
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


def task_of(context: Context) -> str:
    turns = context.history.turns
    return typed_words(context.history.messages[turns[-1].index].texts) if turns else ""


def confident_files(project: Path, home: Path, task: str) -> list[str]:
    """From the index as it stands. A file that has gone since is left out."""
    from scrimp.graph import find_graph  # numpy and the parsers

    if not task or not (graph := find_graph(project, home)):
        return []
    with graph:
        ranking = graph.rank(task, _MAX_FILES)
    return [match.path for match in ranking.matches if ranking.confident and (project / match.path).is_file()]


def best_of(paths: Sequence[str], context: Context) -> Sequence[str]:
    return paths[: max(_LIKELY_FILES, context.settings.context.files)]


def _is_a_project(folder: Path) -> bool:
    """Not the user's whole home, nor anything above it."""
    return folder.is_absolute() and folder.is_dir() and not Path.home().is_relative_to(folder)
