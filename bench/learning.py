"""Does learning from a repository's earlier conversations lower the bill of its later ones?

Usage: python bench/learning.py DATA
DATA holds conversations/*.json.gz. For each of the largest repositories, the default is fitted without it.
Its earlier conversations go through `learn` and `retrain`, and the later ones are replayed through the
codec with each version. No model is called: the replies are the recorded ones.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from fit_risk import codec_slot, fit, harvest
from slot_replay import Recording, play, recordings

from scrimp.core.examples import CODEC, Attempt, AttemptResult
from scrimp.core.linear import LinearModel
from scrimp.core.settings import Settings
from scrimp.features.codec.slot import CodecSlot
from scrimp.learning.evidence import text_without, uses
from scrimp.learning.learners import RiskLearner
from scrimp.learning.loop import Learning
from scrimp.learning.playback import examples_in
from scrimp.learning.training import TrainingSet
from scrimp.store import open_store

CALL_TOKENS = 100  # of a recovery


def bills(recording: Recording, slot: CodecSlot) -> Counter[str]:
    """With a warm cache. A reply that uses hidden text first pays a request, and then the whole result."""
    played, sizes = recording.played(), []

    def note(context, proposals):
        sizes.append((played.fixed_tokens + context.history.sources.total(), context.history.saved.total()))

    history, needs = play(recording, [slot], played.model, note), defaultdict(list)
    for use in uses(history, played.system):
        if not any(
            use.text in text_without(entry, entry.pin.gaps if entry.pin else ()) for entry in use.sources
        ):
            needs[use.step].append(use)
    rates = played.rates
    write = rates.cache_write_long if played.long_cache else rates.cache_write_short
    bill, recovered, fetched, cached = Counter(), set(), 0, Counter()
    for step, (tokens, saved) in enumerate(sizes):
        if wanted := {use.sources[-1] for use in needs[step] if recovered.isdisjoint(use.sources)}:
            bill.update(
                scrimp=rates.cache_read * (tokens + fetched) + rates.output * CALL_TOKENS, recoveries=1
            )
            recovered |= wanted
            fetched += sum(entry.result.tokens for entry in wanted) + CALL_TOKENS
        output = rates.output * (recording.usage[step].get("output_tokens") or 0)
        for arm, size in (("direct", tokens + saved), ("scrimp", tokens + fetched)):
            bill[arm] += rates.cache_read * cached[arm] + write * (size - cached[arm]) + output
            cached[arm] = size
    return bill


def retrained(earlier: list[Recording], slot: CodecSlot) -> tuple[Attempt, LinearModel]:
    with tempfile.TemporaryDirectory() as home, closing(open_store(Path(home))) as store:
        learning = Learning(store, Settings())
        for recording in earlier:
            store.training.put_examples(learning.user, examples_in(recording.played(), slot))
        examples = [one for one in learning.examples() if one.predictor == CODEC]
        (attempt,) = learning.retrain([TrainingSet(RiskLearner(CODEC, slot.risk), examples)])
        if attempt.result is not AttemptResult.PROMOTED:
            return attempt, slot.risk
        return attempt, learning.registry.load(CODEC, attempt.version, LinearModel)


def replayed(later: list[Recording], slot: CodecSlot) -> Counter[str]:
    return sum((bills(recording, slot) for recording in later), Counter())


def describe(default: Counter[str], learned: Counter[str]) -> str:
    lines = [f"  direct   ${default['direct']:8.2f}"]
    for name, bill in (("default", default), ("learned", learned)):
        saved = 1 - bill["scrimp"] / bill["direct"]
        lines.append(
            f"  {name}  ${bill['scrimp']:8.2f}  {saved:6.2%} saved  {bill['recoveries']:3} recoveries"
        )
    return "\n".join(lines)


def compare(own: list[Recording], share: float, default: CodecSlot) -> list[Counter[str]]:
    earlier, later = own[: int(share * len(own))], own[int(share * len(own)) :]
    attempt, learned = retrained(earlier, default)
    found = [replayed(later, codec_slot(model, default.names)) for model in (default.risk, learned)]
    print(
        f"{own[0].repository}: {attempt.rows} rows from {len(earlier)} conversations, {len(later)} replayed"
    )
    print(f"  {attempt.result} {attempt.reason}\n{describe(*found)}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repositories", type=int, default=3)
    parser.add_argument("--earlier", type=float, nargs="+", default=[0.5], help="the share to learn from")
    options = parser.parse_args()
    folder = options.data / "conversations"
    examples, counts = harvest(folder)
    in_order = sorted(recordings(folder), key=lambda one: one.played().at)
    defaults = {
        repository: codec_slot(fit(CODEC, examples[CODEC], {repository}))
        for repository, _ in counts.most_common(options.repositories)
    }
    for share in options.earlier:
        found = [
            compare([one for one in in_order if one.repository == repository], share, default)
            for repository, default in defaults.items()
        ]
        totals = (sum(arm, Counter()) for arm in zip(*found, strict=True))
        print(f"all, learning from the earlier {share:.0%}\n{describe(*totals)}\n")


if __name__ == "__main__":
    main()
