"""Tell the model which files a new turn is probably about, where the code graph is confident."""

from __future__ import annotations

from collections.abc import Iterator

from scrimp.codecs.focus import base_name
from scrimp.core.exchanges import RequestKind
from scrimp.core.features import Feature
from scrimp.core.references import ref_from_hash
from scrimp.core.text import estimate_tokens, to_bytes
from scrimp.slots.history import Turn
from scrimp.slots.proposal import Edit, Option, Proposal, Reason
from scrimp.slots.slot import Changes
from scrimp.slots.view import View
from scrimp.wire import appending

# That a confident ranking has a file to be changed among its first one, two, or more. The ends are the
# lowest that `bench/localisation.py` measures.
_HITS = (0.68, 0.78, 0.87)
_OPENS_BY_SEARCHING = 0.39  # of recorded turns that read a file, by `bench/turns.py`
_HEEDED = 0.5  # assumed: no recording holds a turn with and without a note
_WRONG_READ_TOKENS = 1500
_LONGEST_PATH = 200


class ContextSlot:
    feature = Feature.CONTEXT

    def propose(self, view: View) -> Iterator[Proposal]:
        turn = view.fresh_turn
        if turn is None or view.kind is not RequestKind.TURN:
            return
        paths = [path for path in view.likely_files if _is_plain(path)][: view.settings.context.files]
        if not paths:
            return
        if not appending.can_append(view.conversation, turn.index):
            yield Proposal(self.feature, turn, reason=Reason.UNSUPPORTED)
        elif _is_known(view, turn, paths[0]):
            yield Proposal(self.feature, turn, reason=Reason.ALREADY_KNOWN)
        else:
            options = [_option(view, paths[:count]) for count in range(1, len(paths) + 1)]
            yield Proposal(self.feature, turn, options, decider="graph")

    def replay(self, view: View, changes: Changes) -> None:
        for turn in view.history.turns:
            if turn.pin and turn.pin.note:
                changes.splices += appending.note_after(
                    view.dialect, view.conversation, turn.index, turn.pin.note
                )


def _is_plain(path: str) -> bool:
    """A file's name comes from the repository, and must not be able to close the note or add to it."""
    return len(path) <= _LONGEST_PATH and path.isprintable() and not set(path) & set("<>")


def _is_known(view: View, turn: Turn, path: str) -> bool:
    """The user named it, an earlier note did, or the model has had it open."""
    name, history = base_name(path), view.history
    opened = (one for site in history.sites for one in site.intent.paths)
    noted = any(earlier.pin and path in earlier.pin.note for earlier in history.turns)
    return name in turn.words or noted or name in history.edited_files or name in map(base_name, opened)


def _option(view: View, paths: list[str]) -> Option:
    listed = "".join(f"- {path}\n" for path in paths)
    note = (
        "<system-reminder>\nA local index ranks these files as likely to matter for this request. "
        f"It may be wrong.\n{listed}</system-reminder>"
    )
    economics, tokens = view.economics, estimate_tokens(note)
    hit = _HITS[min(len(paths), len(_HITS)) - 1]
    gain = hit * _OPENS_BY_SEARCHING * economics.step
    loss = (1 - hit) * economics.recovery(_WRONG_READ_TOKENS)
    value = _HEEDED * (gain - loss) - tokens * economics.carrying
    ref = ref_from_hash(to_bytes(note))
    edit = Edit(-tokens, {"note": note}, {}, {ref: note}, ref)
    name = f"name {len(paths)} {'file' if len(paths) == 1 else 'files'}"
    return Option(name, -tokens, value, lambda: edit, 1 - hit, {"files": len(paths)})
