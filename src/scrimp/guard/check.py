"""Judge each call that a command would make, and answer with the worst."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from scrimp.core.settings import GuardSettings
from scrimp.guard.paths import Place
from scrimp.guard.pattern import Index, has_any, spells_out
from scrimp.guard.rules import rulebook
from scrimp.guard.shell.call import DROPPED, MAX_TEXT, UNKNOWN, Call, TooComplexError, resolve
from scrimp.guard.shell.scope import Context
from scrimp.guard.shell.walk import Walk
from scrimp.guard.verdict import DOUBT, NOTHING_FOUND, Basis, Verdict, unreadable
from scrimp.guard.wording import judge_wording, possible_launches, sounds_destructive

_REHEARSALS = {
    "--help",
    "--dry-run",
    "--dry-run=client",
    "--dry-run=server",
    "--dry-run=true",
    "--dryrun",
    "--dry_run",
    "--what-if",
    "--noop",
    "--pretend",
    "-dry-run",
    "-whatif",
    "-help",
}
_H_IS_NOT_HELP = {"shutdown", "halt", "poweroff", "reboot", "chown", "chgrp", "chmod", "rsync", "ln", "tar"}
_OWN_SCORES = {"warn": DOUBT, "block": 0.9}


class Guard:
    """Keeps no state between checks, so one instance can serve many threads."""

    def __init__(self, settings: GuardSettings | None = None) -> None:
        self._settings = settings or GuardSettings()
        self._book = rulebook()
        self._own_rules = Index[Verdict]()
        for rule in self._settings.rules:
            reason = " ".join(rule.reason.split())
            self._own_rules.add(
                rule.match, Verdict(_OWN_SCORES[rule.verdict], rule.id, reason, Basis.OWN_RULE)
            )

    def check(self, command: str, place: Place) -> Verdict:
        """Never runs `command`. What cannot be read gets a warning, not an exception."""
        verdicts: list[Verdict] = []
        try:
            verdicts.extend(map(self._unless_rule_allowed, self._verdicts(command, place)))
        except Exception as error:  # noqa: BLE001 - callers must never take a fault for consent
            verdicts.append(_fault(error))
        return max(verdicts, key=lambda verdict: verdict.score, default=NOTHING_FOUND)

    def _verdicts(self, command: str, place: Place) -> Iterator[Verdict]:
        if len(command) > MAX_TEXT:
            yield unreadable("length", f"too long to check (over {MAX_TEXT:,} characters); split it up")
            return
        walk = Walk(lambda call: () if self._is_routine(call) else possible_launches(call))
        context = Context(place.user_home.as_posix(), place.project.as_posix(), tested=place.ignores_errexit)
        try:
            walk.follow(command.removeprefix("\ufeff").replace("\r\n", "\n"), place.cwd.as_posix(), context)
        except (TooComplexError, RecursionError):
            yield unreadable("depth", "too intricate to follow to the end; split it up")
        except Exception as error:  # noqa: BLE001 - the calls found so far may still block
            yield _fault(error)
        # Of equal verdicts the first is shown, and that should be one that needs no `cd` to fail.
        for call in sorted(walk.calls, key=lambda call: call.after_failed_cd):
            for verdict in self._judge(call, place):
                if call.after_failed_cd:
                    verdict = replace(verdict, reason=f"if a `cd` before it fails, it {verdict.reason}")
                yield self._unless_call_allowed(verdict, call, place)
        if any(map(sounds_destructive, walk.misparsed)):
            yield unreadable("syntax", "does not parse as bash, and has words that may be destructive")

    def _judge(self, call: Call, place: Place) -> Iterator[Verdict]:
        yield from self._own_rules.find(call)
        found = self._by_rules(call, place)
        yield from found
        if not (found or self._is_routine(call)) and (verdict := judge_wording(call)):
            yield verdict
        if self._depends_on_dropped(call, place):
            yield unreadable("values", "a variable or the folder has too many possible values; split it up")

    def _depends_on_dropped(self, call: Call, place: Place) -> bool:
        if any(DROPPED in text for text in (*call.words, call.stdin or "")):
            has_rules = self._book.index.names(call.program) or self._own_rules.names(call.program)
            return has_rules or not self._is_routine(call)
        home = place.user_home.as_posix()
        return DROPPED in call.cwd and any(
            resolve(word, call.cwd, home).startswith(UNKNOWN) for word in self._book.targets(call)
        )

    def _is_routine(self, call: Call) -> bool:
        return _rehearses(call) or any(self._book.routine.find(call))

    def _by_rules(self, call: Call, place: Place) -> list[Verdict]:
        found = list(self._book.verdicts(call, place))
        if found and _rehearses(call) and not _ignores_rehearsal(found):
            return []
        if call.guessed:
            return [replace(v, score=min(v.score, DOUBT), reason=f"if run, it {v.reason}") for v in found]
        return found

    def _unless_call_allowed(self, verdict: Verdict, call: Call, place: Place) -> Verdict:
        if any(spells_out(allowance, call) for allowance in self._settings.allow_commands):
            return _allowed(verdict, "guard.allow_commands")
        rule = self._book.rules.get(verdict.rule) if verdict.basis is Basis.RULE else None
        if self._settings.trust_worktrees and rule and rule.worktree_only and _in_worktree(call, place):
            return _allowed(verdict, "guard.trust_worktrees")
        return verdict

    def _unless_rule_allowed(self, verdict: Verdict) -> Verdict:
        if any(fnmatchcase(verdict.rule, glob) for glob in self._settings.allow_rules):
            return _allowed(verdict, "guard.allow_rules")
        return verdict


def _fault(error: Exception) -> Verdict:
    return unreadable("fault", f"the guard failed on it ({type(error).__name__}); check it yourself")


def _allowed(verdict: Verdict, setting: str) -> Verdict:
    return Verdict(0.0, verdict.rule, f"allowed by {setting}", Basis.ALLOWED)


def _rehearses(call: Call) -> bool:
    last = call.words[-1]
    asks_for_help = (
        call.program not in _H_IS_NOT_HELP if last == "-h" else (call.program, last) == ("aws", "help")
    )
    return asks_for_help or not _REHEARSALS.isdisjoint(flag.lower() for flag in call.flags)


def _ignores_rehearsal(found: list[Verdict]) -> bool:
    # BSD's rm takes a late `--help` for one more file, and deletes the others.
    return any(verdict.rule.startswith("files.delete") for verdict in found)


def _in_worktree(call: Call, place: Place) -> bool:
    """Only the folders that the caller vouched for: any other may belong to another repository."""
    stays = call.cwd in (place.cwd.as_posix(), place.project.as_posix()) and not call.elsewhere
    return place.linked_worktree and stays and not has_any(call, ("-C", "--git-dir", "--work-tree"))
