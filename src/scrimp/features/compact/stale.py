"""Which old results could become stubs, and the measures of how stale each is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scrimp.codecs.focus import base_name, is_file_name, is_library_file, is_test_file, names_in
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, unwrap
from scrimp.core.features import Feature
from scrimp.core.linear import log_scale
from scrimp.engine import exemptions
from scrimp.engine.context import Context
from scrimp.engine.history import ResultEntry
from scrimp.engine.visible import Visible
from scrimp.features.relevance import Rules

PROTECTED_STEPS = 4
_SMALLEST = 150  # tokens
_LATELY = 20  # messages
_SAMPLE = 60_000  # characters of a result that are searched for names


@dataclass(frozen=True, slots=True)
class Old:
    """An old result, with the measures that the risk model reads."""

    entry: ResultEntry
    features: dict[str, float]


@dataclass
class _Known:
    """What has been read from a history's results already, by their keys."""

    reports_failure: dict[bytes, bool] = field(default_factory=dict)
    names: dict[bytes, set[str]] = field(default_factory=dict)


def is_stub(entry: ResultEntry, context: Context) -> bool:
    """One that was only observed counts for as long as the feature is."""
    return entry.stub is not None and (entry.stub.shown is not None or Feature.COMPACT not in context.applied)


def may_be_stubbed(entry: ResultEntry, context: Context) -> bool:
    return (
        context.history.steps - entry.step >= PROTECTED_STEPS
        and entry.pin is not None
        and entry.tokens >= _SMALLEST
        and not is_stub(entry, context)
        and exemptions.exemption(entry, context.run.codec) is None
        and not _reports_failure(entry, context)
    )


def _reports_failure(entry: ResultEntry, context: Context) -> bool:
    """The agent writes its own summary without tools, so a failure behind a stub would be gone for good."""
    known = context.history.attached(_Known).reports_failure
    if entry.key not in known:
        reading = Reading(unwrap(entry.result.text).text, entry.intent)
        known[entry.key] = entry.result.is_error or bool(reading.failures)
    return known[entry.key]


def measured(results: Sequence[ResultEntry], context: Context) -> Iterator[Old]:
    history, focus = context.history, context.focus
    visible = Visible.of(history, before=context.new_entries[0].index)
    said = visible.said
    asked = ["\n".join(entry.call.strings)[:500] if entry.call else "" for entry in results]
    scores = Rules().scores(
        f"{history.turns[-1].words if history.turns else ''}\n{focus.recent}"[-4000:], asked
    )
    last_read = {path: entry for entry in history.results for path in entry.intent.paths}
    last_edit = {base_name(path): entry for entry in history.results for path in entry.intent.edited_paths}
    looks_back = _looks_back(visible, len(history.messages))
    for entry, score in zip(results, scores, strict=True):
        names, files = _names(entry, context), [base_name(path) for path in entry.intent.paths]
        edited = [last_edit[name].step for name in files if name in last_edit]
        own = [name for name in names - said if visible.names.get(name) == entry.index]
        features = {
            "tokens": log_scale(entry.tokens, 8000),
            "age": log_scale(history.steps - entry.step, 100),
            "turns_since": log_scale(sum(turn.index > entry.index for turn in history.turns), 8),
            "unsaid": log_scale(len(names - said), 300),
            "own": log_scale(len(own), 300),
            "own_files": log_scale(sum(map(is_file_name, own)), 50),
            "owns_none": not own,
            "used_share": round(len(names & said) / (len(names) + 5), 3),
            "in_library": any(map(is_library_file, entry.intent.paths)),
            "in_test": any(map(is_test_file, entry.intent.paths)),
            "is_ranged": entry.intent.is_ranged,
            "said": log_scale(len(names & said), 300),
            "mentions": log_scale(focus.mentions(names), 50),
            "looks_back": log_scale(looks_back, 10),
            "relevance": round(score, 3),
            "is_read_again": any(last_read[path].index > entry.index for path in entry.intent.paths),
            "is_edited": bool(edited),
            "is_edited_lately": any(history.steps - step <= 2 * PROTECTED_STEPS for step in edited),
            "is_likely_file": any(name in focus.likely_files for name in files),
            "is_withheld": entry.is_withheld,
            "has_edited": bool(focus.edited_files),
            "steps": log_scale(history.steps, 150),
            **{f"is_{kind}": kind in entry.intent.kinds for kind in Kind},
        }
        yield Old(entry, {name: float(value) for name, value in features.items() if value})


def _looks_back(visible: Visible, now: int) -> int:
    """How many of the latest messages drew on an old result. Some work keeps going back, and some never."""
    return sum(at - visible.drew_on.get(at, at) > 2 * PROTECTED_STEPS for at in range(now - _LATELY, now))


def _names(entry: ResultEntry, context: Context) -> set[str]:
    known = context.history.attached(_Known).names
    if entry.key not in known:
        known[entry.key] = names_in(entry.result.text[:_SAMPLE])
    return known[entry.key]
